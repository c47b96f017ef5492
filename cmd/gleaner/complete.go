package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/config"
)

func addCompletions(root *cobra.Command, _ *admin.Source) {
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if v, ok := flag.Value.(*config.Value); ok && v.Type() != "file" {
				choices := cobra.FixedCompletions(v.Choices, cobra.ShellCompDirectiveNoFileComp)
				_ = command.RegisterFlagCompletionFunc(flag.Name, choices)
			}
		})
	}
}
