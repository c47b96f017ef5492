package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	// releaseVariable stands in for --release.
	releaseVariable = "GLEANER_RELEASE"
	// overridesRelease annotates a flag that names another source than a release. A single setting does not, because
	// the command would then follow the built-in policy in all else.
	overridesRelease = "gleaner/overrides-release"
)

func overrideRelease(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, overridesRelease, []string{"true"})
	}
}

// readEnvironment has each command that takes --release say what it has made of the variable.
// It does so before the work begins, so that --strict does not take the note for a warning.
func readEnvironment(root *cobra.Command) {
	for _, command := range root.Commands() {
		command.PreRunE = func(command *cobra.Command, _ []string) error {
			note, err := applyReleaseVariable(command.Flags())
			printWarning(command, note)
			return err
		}
	}
}

// applyReleaseVariable lets --release, and the flags that name another source, win over the variable.
func applyReleaseVariable(flags *pflag.FlagSet) (note string, err error) {
	text, release := strings.TrimSpace(os.Getenv(releaseVariable)), flags.Lookup("release")
	if text == "" || release == nil || release.Changed {
		return "", nil
	}
	flags.Visit(func(flag *pflag.Flag) {
		if note == "" && flag.Annotations[overridesRelease] != nil {
			note = fmt.Sprintf("not asking the release that $%s names, because --%s is given", releaseVariable, flag.Name)
		}
	})
	if note != "" {
		return note, nil
	}
	if err := release.Value.Set(text); err != nil {
		return "", fmt.Errorf("$%s is %q: %w", releaseVariable, text, err)
	}
	return fmt.Sprintf("using the release %s, which $%s names", text, releaseVariable), nil
}
