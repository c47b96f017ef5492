package main

import (
	"github.com/spf13/cobra"

	"gleaner/internal/admin"
)

func newStatusCommand(source *admin.Source) *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the leader's mode, budget, rules and health, and how much is due",
		Example: "  gleaner status --release gleaner/gleaner",
		Args:    cobra.NoArgs,
		RunE: runE(func([]string) error { return source.Check() }, func(command *cobra.Command) error {
			answer, err := admin.Status.AskOnce(command.Context(), source, admin.Request{})
			if err != nil {
				return err
			}
			return answer.Status.Write(command.OutOrStdout(), format)
		}),
	}
	sourceFlags(command.Flags(), source)
	outputFlag(command.Flags(), &format, "text", "json", "yaml")
	return command
}
