package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner/internal/admin"
	"gleaner/internal/report"
)

// pauseTimeout is how long pause and resume wait for the leader. It is longer than a failover takes by default.
const pauseTimeout = time.Minute

func newPauseCommand(source *admin.Source, paused bool) *cobra.Command {
	use, short, outcome := "resume", "End a release's pause", "has resumed"
	if paused {
		use, short, outcome = "pause", "Stop a release's deletions", "is paused, and starts no more deletions"
	}
	command := &cobra.Command{
		Use:     use,
		Short:   short + ", and wait until its leader has noticed",
		Example: "  gleaner " + use + " --release gleaner/gleaner",
		Args:    cobra.NoArgs,
	}
	releaseFlag(command.Flags(), source)
	command.RunE = runE(func([]string) error {
		if !source.Release.IsSet() {
			return errors.New("name the Helm release with --release NAMESPACE/NAME")
		}
		return nil
	}, func(command *cobra.Command) error {
		leader, err := setPaused(command.Context(), source, paused)
		if err == nil {
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s %s.\n", report.Printable(leader), outcome)
		}
		return err
	})
	return command
}

func setPaused(ctx context.Context, source *admin.Source, paused bool) (leader string, err error) {
	found, err := source.FindRelease(ctx)
	if err == nil {
		err = found.SetPaused(ctx, paused)
	}
	if err != nil {
		return "", fmt.Errorf("the Lease was not changed: %w", err)
	}
	var answer admin.StatusLine
	timeout := wait.PollUntilContextTimeout(ctx, time.Second/2, pauseTimeout, true, func(context.Context) (bool, error) {
		answer, err = admin.Status.AskOnce(ctx, source, admin.Request{})
		return err == nil && answer.Status.Paused == paused, nil
	})
	if timeout != nil {
		return "", fmt.Errorf("the Lease has been changed, but no leader has confirmed it: %w", cmp.Or(err, timeout))
	}
	return answer.Status.Leader, nil
}
