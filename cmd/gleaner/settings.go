package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

// registerSettings registers the flags whose values a rule of the config file can replace.
func registerSettings(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(durationValue(&s.SucceededTTL, "24h"), "succeeded-ttl", "How long a workload stays after it succeeded, as in 90m, 1d12h, 2w or never")
	flags.Var(durationValue(&s.FailedTTL, "7d"), "failed-ttl", "How long a workload stays after it failed")
	flags.Var(positiveDurationValue(&s.OrphanGrace, "30m"), "orphan-grace", "How long an object must have been seen as an orphan before it is deleted")
	flags.Var(perOutcomeValue(&s.KeepLast), "keep-last", "Keep this many of the most recently finished workloads of each group and outcome, past the TTLs of the flags and of the Namespace. succeeded=1,failed=3 gives each outcome its own number")
	flags.Var(perOutcomeValue(&s.KeepAtMost), "keep-at-most", "Delete early the workloads beyond this many of the most recently finished of each group and outcome. It has the forms of --keep-last, and 0 means no limit")
	flags.Var(labelKeyValue(&s.GroupBy), "group-by", "The label that names a workload's group. --keep-last groups a workload without the label by its owner, or else by its generateName")
	flags.Var(positiveDurationValue(&s.MaxTTL, "never"), "max-ttl", "A ceiling on gleaner/ttl, on the TTLs of Namespaces, on a workload's own TTL and on --keep-last")
	flags.Var(durationValue(&s.Notice, "0s"), "notice", "Delete no workload until this long after announcing it, by the annotation gleaner/delete-at and an Event")
	flags.Var(positiveDurationValue(&s.MissingServiceTTL, "never"), "missing-service-ttl", "Delete a running Indexed Job after its subdomain has had no Service for this long")
	flags.Var(durationValue(&s.EvictedPodTTL, "never"), "evicted-pod-ttl", "How long a finished Pod of a ReplicaSet stays, as after an eviction. --kinds must hold pod")
	flags.Var(positiveDurationValue(&s.StuckTTL, "never"), "stuck-ttl", "Delete a Pod or Job without an owner after it has been unable to start for this long, because of an image or its configuration")
	flags.Var(choiceValue(&s.ArchiveOutcomes, policy.FailedOutcomes, policy.FailedOutcomes, policy.AllOutcomes, policy.NoOutcome), "archive-outcomes", "Which workloads --archive keeps. One that is deleted before it has finished counts as failed")
}

func labelKeyValue(into *string) *value {
	return newValue("label", "", func(key string) error {
		*into = key
		if key != "" && len(validation.IsQualifiedName(key)) > 0 {
			return errors.New("give one label's key, such as app.kubernetes.io/name")
		}
		return nil
	})
}

// checkSettings refuses the settings that contradict each other, or that need a kind which is not enabled.
func checkSettings(s *policy.Settings, enabled kinds.Set) error {
	below := func(atMost, last int) bool { return atMost > 0 && atMost < last }
	switch {
	case below(s.KeepAtMost.Succeeded, s.KeepLast.Succeeded) || below(s.KeepAtMost.Failed, s.KeepLast.Failed):
		return fmt.Errorf("--keep-at-most (keepAtMost) is %s, and cannot be below --keep-last (keepLast), which is %s", s.KeepAtMost, s.KeepLast)
	case s.Notice > 365*duration.Day:
		return errors.New("--notice can be at most a year; to keep workloads for ever, set their TTLs to never")
	case s.MissingServiceTTL != duration.Never && !enabled.Has(kinds.Job):
		return errors.New("--missing-service-ttl deletes Jobs, so --kinds must hold job")
	case s.EvictedPodTTL != duration.Never && !enabled.Has(kinds.Pod):
		return errors.New("--evicted-pod-ttl deletes Pods, so --kinds must hold pod")
	case s.StuckTTL != duration.Never && !enabled.Has(kinds.Pod) && !enabled.Has(kinds.Job):
		return errors.New("--stuck-ttl deletes Pods and Jobs, so --kinds must hold pod or job")
	}
	return nil
}
