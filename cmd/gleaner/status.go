package main

import (
	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

func newStatusCommand(connection *connectionFlags) *cobra.Command {
	source, format := sourceFlags{connection: connection}, ""
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the leader's mode, budget, rules and health, and how much is due",
		Example: "  gleaner status --release gleaner/gleaner",
		Args:    cobra.NoArgs,
		RunE: runE(func(*cobra.Command, []string) error { return source.check() }, func(command *cobra.Command) error {
			status, err := source.status(command)
			if err != nil {
				return err
			}
			return status.Write(command.OutOrStdout(), format)
		}),
	}
	source.register(command.Flags())
	command.Flags().VarP(choiceValue(&format, "text", "text", "json", "yaml"), "output", "o", "The output format")
	return command
}

func (f *sourceFlags) status(command *cobra.Command) (status report.Status, err error) {
	_, err = f.ask(command, kinds.Builtin(), admin.Request{Topic: admin.Status}, func(r admin.Response) bool {
		if r.Status != nil {
			status = *r.Status
		}
		return true
	})
	return status, err
}
