package main

import (
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/config"
	"gleaner/internal/survey"
)

func newSurveyCommand(connection *config.Connection) *cobra.Command {
	var format string
	var namespaces []string
	command := &cobra.Command{
		Use:   "survey",
		Short: "Find a cluster's clutter, and the settings that would remove it; changes nothing",
		Long: `Try every built-in kind and convention that the cluster serves, and show what each would
remove. Then show the largest piles that none of them would remove, each with the setting that
would reach it and what that risks. It only reads, and goes on past the kinds that it may not
read. Progress goes to standard error.`,
		Example: `  gleaner survey
  gleaner survey -n team-a
  gleaner survey -o values > values.yaml`,
		Args: cobra.NoArgs,
	}
	command.RunE = runE(func([]string) error { return nil }, func(command *cobra.Command) error {
		_, client, err := connection.Connect(nil)
		if err != nil {
			return err
		}
		stderr := command.ErrOrStderr()
		found, err := survey.Run(command.Context(), client, namespaces, survey.NewProgress(stderr, isTerminal(stderr)))
		switch {
		case apierrors.IsForbidden(err):
			return fmt.Errorf("%w; grant that, or name the namespaces that you may read with --namespace", err)
		case survey.IsOfTheCommandLine(err):
			return usage{err}
		case err != nil:
			return advise(err)
		}
		return found.Write(command.OutOrStdout(), format)
	})
	flags := command.Flags()
	flags.VarP(config.Namespaces(&namespaces), "namespace", "n", "Only these namespaces")
	allNamespacesFlag(command)
	command.Flag("all-namespaces").Usage = "All namespaces but Kubernetes' own. This is the default"
	outputFlag(flags, &format, "table", "wide", "values", "json", "yaml")
	command.Flag("output").Usage += ". table shows the largest piles, and wide all of them. " +
		"values is a commented values file for the chart, with dryRun: true"
	return command
}
