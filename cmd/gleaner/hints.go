package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/config/nearest"
)

// suggestFlag adds the nearest flag to the error about an unknown one.
func suggestFlag(flags *pflag.FlagSet, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return fmt.Errorf("%w; did you mean --%s?", err, nearest.To(unknown.GetSpecifiedName(), names))
}

// registerAllNamespaces takes kubectl's -A. It changes something only beside a config file that names namespaces.
func registerAllNamespaces(command *cobra.Command) {
	command.Flags().BoolP("all-namespaces", "A", false, "All namespaces. This is the default, unless a config file names some")
	command.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}
