package object

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner/internal/kinds"
)

// PodPolicy is Kubeflow's cleanPodPolicy.
type PodPolicy uint8

// The policies. A policy that is not stored asks for nothing.
const (
	NoPodPolicy PodPolicy = iota
	KeepsPods
	CleansPods
)

// content is a custom resource as JSON decodes it.
type content map[string]any

func (o *Object) readCustom(c content) {
	custom := o.Kind.Custom
	for _, outcome := range []struct {
		test   kinds.Test
		failed bool
	}{{custom.Succeeded, false}, {custom.Failed, true}} {
		at, holds := c.passes(outcome.test)
		if !holds {
			continue
		}
		if custom.FinishTime != nil {
			at = timestamp(c.field(custom.FinishTime))
		}
		if outcome.test.OnlyIf != nil {
			_, succeeded := c.passes(*outcome.test.OnlyIf)
			outcome.failed = !succeeded
		}
		o.finish(at, outcome.failed)
	}
	ttl := c.field(custom.OwnTTL)
	if o.HasOwnTTL = ttl != nil; o.Finish == nil {
		return
	}
	if seconds, ok := ttl.(int64); ok {
		o.Finish.OwnTTL = ownTTL(seconds)
	} else if o.HasOwnTTL {
		o.Finish.OwnTTL = TTL{Set: true, Problem: fmt.Sprintf("its own TTL is %.40q, not a number of seconds", fmt.Sprint(ttl))}
	}
	switch policy, _ := c.field(custom.CleanPodPolicy).(string); strings.ToLower(policy) {
	case "":
	case "all", "running":
		o.Finish.Pods = CleansPods
	default:
		// None, or a policy that gleaner does not know.
		o.Finish.Pods = KeepsPods
	}
}

// field returns nil if there is none. It forgives letter case, since a mistyped ownTTL would shorten a life.
func (c content) field(path kinds.Path) (value any) {
	for _, name := range path {
		if value = c[name]; value == nil {
			for key := range c {
				if strings.EqualFold(key, name) {
					value = c[key]
				}
			}
		}
		c, _ = value.(map[string]any)
	}
	return value
}

// passes returns the time of the condition too, if the test is of one.
func (c content) passes(test kinds.Test) (time.Time, bool) {
	if test.Field != nil {
		value := c.field(test.Field)
		return time.Time{}, value != nil && slices.ContainsFunc(test.Values, func(v string) bool { return strings.EqualFold(v, fmt.Sprint(value)) })
	}
	conditions, _ := c.field(kinds.Path{"status", "conditions"}).([]any)
	// Some operators append a condition in place of changing it, so the last of a type counts.
	for _, item := range slices.Backward(conditions) {
		condition, _ := item.(map[string]any)
		if name, _ := condition["type"].(string); strings.EqualFold(name, test.Condition) {
			return timestamp(condition["lastTransitionTime"]), condition["status"] == "True"
		}
	}
	return time.Time{}, false
}

// timestamp returns zero for what is not a time, and for the epoch, which stands for "unset".
func timestamp(value any) time.Time {
	text, _ := value.(string)
	if at, err := time.Parse(time.RFC3339, text); err == nil && at.Unix() > 0 {
		return at
	}
	return time.Time{}
}
