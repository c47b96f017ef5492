package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner/internal/report"
)

// pauseTimeout is how long pause and resume wait for the leader. It is longer than a failover takes by default.
const pauseTimeout = time.Minute

func newPauseCommand(connection *connectionFlags, paused bool) *cobra.Command {
	source := sourceFlags{connection: connection}
	command := &cobra.Command{Use: "resume", Short: "End a release's pause, and wait until its leader has noticed", Args: cobra.NoArgs}
	if paused {
		command.Use, command.Short = "pause", "Stop a release's deletions, and wait until its leader has noticed"
	}
	command.Example = "  gleaner " + command.Use + " --release gleaner/gleaner"
	command.RunE = runE(func(*cobra.Command, []string) error {
		if !source.release.isSet() {
			return errors.New("name the Helm release with --release NAMESPACE/NAME")
		}
		return nil
	}, func(command *cobra.Command) error { return source.setPaused(command, paused) })
	source.release.register(command.Flags())
	return command
}

func (f *sourceFlags) setPaused(command *cobra.Command, paused bool) error {
	found, err := f.release.find(command.Context(), f.connection)
	if err == nil {
		err = found.SetPaused(command.Context(), paused)
	}
	if err != nil {
		return fmt.Errorf("the Lease was not changed: %w", err)
	}
	var status report.Status
	timeout := wait.PollUntilContextTimeout(command.Context(), time.Second/2, pauseTimeout, true, func(context.Context) (bool, error) {
		status, err = f.status(command)
		return err == nil && status.Paused == paused, nil
	})
	if timeout != nil {
		return fmt.Errorf("the Lease has been changed, but no leader has confirmed it: %w", cmp.Or(err, timeout))
	}
	state := map[bool]string{true: "is paused, and starts no more deletions", false: "has resumed"}[paused]
	_, err = fmt.Fprintf(command.OutOrStdout(), "%s %s.\n", report.Printable(status.Leader), state)
	return err
}
