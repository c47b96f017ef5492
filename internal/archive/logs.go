package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// LogFilter chooses among a workload's logs. An empty name stands for all.
type LogFilter struct {
	Pod, Container string
	// Previous asks for the run before a container's last saved run, in place of that one.
	Previous bool
}

// choose takes the Pods that f.Pod has already chosen.
func (f LogFilter) choose(pods []*savedPod, isWhole bool) (chosen []Log, err error) {
	var containers []string
	for _, pod := range pods {
		last := map[string]int{}
		for _, l := range pod.Logs {
			containers, last[l.Container] = append(containers, l.Container), max(last[l.Container], l.Run)
		}
		for _, l := range pod.Logs {
			run := last[l.Container]
			if f.Previous {
				run--
			}
			if l.Run == run && cmp.Or(f.Container, l.Container) == l.Container {
				chosen = append(chosen, l)
			}
		}
	}
	subject := "the workload"
	if f.Pod != "" {
		subject = fmt.Sprintf("the Pod %q", f.Pod)
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case len(pods) == 0 && isWhole:
		return nil, errors.New("the workload had no Pods left when it was archived; gleaner show prints its manifest")
	case len(containers) == 0:
		return nil, fmt.Errorf("no log of %s has been saved", subject)
	case f.Container != "" && !slices.Contains(containers, f.Container):
		return nil, fmt.Errorf("the archive has no container %q of %s; it has %s", f.Container, subject, few(containers))
	}
	return nil, errors.New("no such container has more than one run in the archive, so there is no previous run")
}

// WriteLogs copies the chosen logs to out, each under a heading if there are several. It gives their notes to warn.
// It also finds the logs that are newer than the workload's index.
func (a *Archive) WriteLogs(
	ctx context.Context, found *Found, filter LogFilter, out io.Writer, warn func(string),
) error {
	pods, err := a.readPods(ctx, found, filter.Pod)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.warning != "" {
			warn(pod.warning)
		}
	}
	logs, err := filter.choose(pods, found.Whole)
	separator := ""
	for _, l := range logs {
		if l.File == "" {
			warn(fmt.Sprintf("the container %s of the Pod %s had no log: %s", l.Container, l.Pod, l.Note))
			continue
		}
		if l.Note != "" {
			warn(fmt.Sprintf("the container %s of the Pod %s: %s", l.Container, l.Pod, l.Note))
		}
		if len(logs) > 1 {
			_, _ = fmt.Fprintf(out, "%s==> pod/%s, container %s <==\n", separator, l.Pod, l.Container)
			separator = "\n"
		}
		file, err := a.Open(ctx, found.Folder()+"/"+l.Path())
		if err != nil {
			return err
		}
		_, err = io.Copy(out, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return err
}
