package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/leaderelection"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

// The parsers have checked each value alone. This file refuses the values that contradict each other.

// maxNamespaces bounds --namespace, because each has watches of its own. docs/operations/sizing.md has their cost.
const maxNamespaces = 500

func (c *Compiled) validate() error {
	if n := len(c.Policy.Namespaces); n > maxNamespaces {
		return fmt.Errorf("--namespace (namespaces) lists %d namespaces, and can list at most %d, because each needs "+
			"watches of its own; label them and use --namespace-selector (namespaceSelector) in its place", n, maxNamespaces)
	}
	if c.Adopt && !c.Policy.Kinds.Has(kinds.Service) {
		return errors.New("--adopt changes Services, so --kinds must hold service")
	}
	return checkSettings(&c.Settings, c.Policy.Kinds)
}

// checkGuardsOfNamespaces also keeps the chart from granting the right to list Secrets to someone who has declined it.
func (c *Compiled) checkGuardsOfNamespaces() error {
	lacking := kinds.DefaultGuards().Without(c.Policy.Guards...).Without(c.Policy.Kinds...)
	if c.Policy.Kinds.Has(kinds.Namespace) && len(lacking) > 0 {
		return fmt.Errorf("--kinds holds namespace, which anything marked in it must keep, "+
			"so --guard-kinds (guardKinds) cannot leave out %s", strings.Join(lacking.Names(), ", "))
	}
	return nil
}

func checkSettings(s *policy.Settings, enabled kinds.Set) error {
	below := func(atMost, last int) bool { return atMost > 0 && atMost < last }
	switch {
	case below(s.KeepAtMost.Succeeded, s.KeepLast.Succeeded) || below(s.KeepAtMost.Failed, s.KeepLast.Failed):
		return fmt.Errorf("--keep-at-most (keepAtMost) is %s, and cannot be below --keep-last (keepLast), which is %s",
			s.KeepAtMost, s.KeepLast)
	case s.Notice > 365*duration.Day:
		return errors.New("--notice can be at most a year; to keep workloads for ever, set their TTLs to never")
	case s.MissingServiceTTL != duration.Never && !enabled.Has(kinds.Job):
		return errors.New("--missing-service-ttl deletes Jobs, so --kinds must hold job")
	case s.SidecarTTL != duration.Never && !enabled.Has(kinds.Job):
		return errors.New("--sidecar-ttl deletes Jobs, so --kinds must hold job")
	case s.SupersededTTL != duration.Never && !enabled.Has(kinds.Job):
		return errors.New("--superseded-ttl deletes Jobs, so --kinds must hold job")
	case s.EvictedPodTTL != duration.Never && !enabled.Has(kinds.Pod):
		return errors.New("--evicted-pod-ttl deletes Pods, so --kinds must hold pod")
	case s.PodTTL != duration.Never && !slices.ContainsFunc(enabled, (*kinds.Kind).IsWorkload):
		return errors.New("--pod-ttl deletes the Pods of workloads, so --kinds must hold a workload, such as job")
	case s.StuckTTL != duration.Never && !enabled.Has(kinds.Pod) && !enabled.Has(kinds.Job):
		return errors.New("--stuck-ttl deletes Pods and Jobs, so --kinds must hold pod or job")
	}
	return nil
}

// complete checks the daemon's settings, and fills in the defaults that depend on other settings or on the machine.
func (r *Run) complete() (err error) {
	switch {
	case r.ChangeHold > 30*duration.Day:
		return errors.New("--change-hold (changeHold) can be at most 30d; to stop deleting for longer, use gleaner pause")
	case r.LeaseDuration > 24*time.Hour:
		return errors.New("--leader-elect-lease-duration must be at most 24h, such as 15s")
	// A Lease holds whole seconds, so those are all that a standby waits.
	case r.LeaseDuration.Truncate(time.Second) <= r.RenewDeadline:
		return errors.New("--leader-elect-lease-duration, in whole seconds, must be longer than " +
			"--leader-elect-renew-deadline, such as 15s and 10s")
	case r.RenewDeadline.Seconds() <= leaderelection.JitterFactor*r.RetryPeriod.Seconds():
		return fmt.Errorf("--leader-elect-renew-deadline must be more than %v times --leader-elect-retry-period, "+
			"such as 10s and 2s", leaderelection.JitterFactor)
	}
	// A dry run must not take the Lease from a gleaner that is deleting.
	if r.DryRun {
		r.LeaseName = cmp.Or(r.LeaseName, "gleaner-dry-run")
	}
	r.LeaseName = cmp.Or(r.LeaseName, "gleaner")
	r.Store, err = StoreOrDefault(r.Store)
	return err
}

// StoreOrDefault returns the file that --store names, or else the one in the user's cache directory.
func StoreOrDefault(path string) (string, error) {
	cache, err := os.UserCacheDir()
	if path == "" && err != nil {
		return "", fmt.Errorf("--store is needed, such as --store /var/lib/gleaner/gleaner.db, because %w", err)
	}
	return cmp.Or(path, filepath.Join(cache, "gleaner", "gleaner.db")), nil
}
