package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner/internal/admin"
	"gleaner/internal/admin/release"
	"gleaner/internal/report"
)

// pauseTimeout is how long pause and resume wait for the leader. It is longer than a failover takes by default.
const pauseTimeout = time.Minute

func newPauseCommand(source *admin.Source, paused bool) *cobra.Command {
	use, short := "resume", "End a release's pause, or its hold of a new policy"
	if paused {
		use, short = "pause", "Stop a release's deletions"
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
			return errors.New("name the Helm release with --release NAMESPACE/NAME, or in $" + releaseVariable)
		}
		return nil
	}, func(command *cobra.Command) error {
		return setPaused(command.Context(), report.Escaped(command.OutOrStdout()), source, paused)
	})
	return command
}

func setPaused(ctx context.Context, out io.Writer, source *admin.Source, paused bool) error {
	done, confirmed := "The pause is lifted on the Lease.", "has resumed"
	if paused {
		done, confirmed = "The pause is set on the Lease.", "is paused, and starts no more deletions"
	}
	found, err := source.FindRelease(ctx)
	var endedHold bool
	if err == nil {
		endedHold, err = found.SetPaused(ctx, paused)
	}
	if err != nil {
		return fmt.Errorf("the Lease was not changed: %w", err)
	}
	if endedHold {
		done = "The hold is ended on the Lease, and any pause is lifted."
	}
	_, _ = fmt.Fprintln(out, done)
	var answer admin.StatusLine
	timeout := wait.PollUntilContextTimeout(ctx, time.Second/2, pauseTimeout, true, func(context.Context) (bool, error) {
		answer, err = admin.Status.AskOnce(ctx, source, admin.Request{})
		hasNoticed := answer.Status.Paused == paused && (!endedHold || answer.Status.Hold == nil)
		// A replica reads the Lease before it takes it, so without a leader there is nobody to wait for.
		return errors.As(err, new(release.NoLeaderError)) || (err == nil && hasNoticed), nil
	})
	switch {
	case timeout != nil:
		return fmt.Errorf("the Lease has been changed, but no leader has confirmed it: %w", cmp.Or(err, timeout))
	case err != nil:
		_, err = fmt.Fprintf(out, "The next leader will follow that. At present %v\n", err)
	case !paused && answer.Status.Hold != nil:
		_, err = fmt.Fprintln(out, "A policy that has just arrived is still held. See gleaner status, and resume again.")
	default:
		_, err = fmt.Fprintf(out, "%s %s.\n", report.Printable(answer.Status.Leader), confirmed)
	}
	return err
}
