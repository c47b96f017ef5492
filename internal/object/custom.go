package object

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/kinds/expression"
)

// PodPolicy is Kubeflow's cleanPodPolicy.
type PodPolicy uint8

// The policies. An object that stores no policy asks for nothing.
const (
	NoPodPolicy PodPolicy = iota
	KeepsPods
	CleansPods
)

// readCustom reads a custom resource as its kind's entry describes. This is the
// only place where CEL runs, so an expression costs nothing when a verdict is reached.
func (o *Object) readCustom(c content) {
	err := o.readOutcome(c)
	if err == nil && o.Finish != nil {
		err = o.readRetention(c)
	}
	if err != nil { // guard: expression-error
		o.Finish, o.setMore().expressionError = nil, intern(fmt.Sprintf("%.300s", err))
	}
	o.HasOwnTTL = c.field(o.Kind.Workload.OwnTTL.Field) != nil || orZero(o.Finish).OwnTTL.Set
}

// readOutcome sets o.Finish if the workload has ended.
func (o *Object) readOutcome(c content) error {
	w := o.Kind.Workload
	for _, outcome := range []struct {
		test   kinds.Test
		failed bool
	}{{w.Succeeded, false}, {w.Failed, true}} {
		passes, at, err := c.passes(outcome.test)
		// A field that is missing is no error in a test, because a workload that has only just been created has no status.
		if err != nil && !errors.Is(err, expression.ErrMissingField) {
			return err
		}
		if !passes {
			continue
		}
		if w.FinishTime.IsSet() {
			if at, err = c.time(w.FinishTime); err != nil {
				return err
			}
		}
		if outcome.test.OnlyIf != nil {
			succeeded, _, err := c.passes(*outcome.test.OnlyIf)
			if errors.Is(err, expression.ErrMissingField) {
				continue
			}
			if err != nil {
				return err
			}
			outcome.failed = !succeeded
		}
		o.finish(at, outcome.failed)
	}
	return nil
}

// readRetention reads what a finished workload says about how long it must stay.
func (o *Object) readRetention(c content) (err error) {
	w := o.Kind.Workload
	o.Finish.Pods = c.podPolicy(w.CleanPodPolicy)
	if o.Finish.OwnTTL, err = c.ttl(w.OwnTTL, "own TTL"); err != nil {
		return err
	}
	var retention Retention
	for _, source := range w.MinTTLs {
		ttl, err := c.ttl(source, "minTTL")
		if err != nil {
			return err
		}
		retention.MinTTL = longer(retention.MinTTL, ttl)
	}
	for _, hold := range w.Holds {
		holds, err := hold.CEL.Bool(c)
		if err != nil {
			return err
		}
		if holds {
			retention.Hold, retention.Alone = hold.Message, hold.Alone
		}
		if holds && !hold.Alone {
			break
		}
	}
	if retention != (Retention{}) {
		o.Finish.retention = new(retention)
	}
	return nil
}

// foreseeRetention reads what an unfinished workload already shows of how long it will stay.
// An expression may well fail this early, and then shows nothing.
func (o *Object) foreseeRetention(c content) {
	w := o.Kind.Workload
	if ttl, err := c.ttl(w.OwnTTL, "own TTL"); err == nil && ttl.Set {
		o.HasOwnTTL = true
	}
	if c.podPolicy(w.CleanPodPolicy) == KeepsPods {
		o.setMore().willKeepPods = true
	}
}

// passes also returns the time of the condition, if the test is of a condition.
func (c content) passes(test kinds.Test) (passes bool, at time.Time, err error) {
	switch {
	case test.CEL != nil:
		passes, err = test.CEL.Bool(c)
	case test.Field != nil:
		passes = c.fieldIsOneOf(test.Field, test.Values)
	default:
		passes, at = c.condition(test.Condition)
	}
	return passes, at, err
}

func (c content) time(source kinds.Source) (time.Time, error) {
	if source.CEL == nil {
		return parseTime(c.field(source.Field)), nil
	}
	return source.CEL.Time(c)
}

// ttl reads a TTL that messages call by the given name.
func (c content) ttl(source kinds.Source, name string) (TTL, error) {
	if source.Constant != nil {
		return TTL{Set: true, Value: *source.Constant}, nil
	}
	if source.CEL != nil {
		value, found, err := source.CEL.TTL(c)
		return TTL{Set: found, Value: value}, err
	}
	switch value := c.field(source.Field).(type) {
	case nil:
		return TTL{}, nil
	case int64:
		return secondsTTL(value, name), nil
	default:
		return TTL{Set: true, Problem: fmt.Sprintf("its %s is %.40q, not a number of seconds", name, fmt.Sprint(value))}, nil
	}
}

func (c content) podPolicy(paths []kinds.Path) (policy PodPolicy) {
	for i, path := range paths {
		switch value, _ := c.field(path).(string); strings.ToLower(value) {
		case "":
		case "all", "running":
			if i == 0 {
				policy = CleansPods
			}
		default:
			// This is None, or a policy that gleaner does not know.
			return KeepsPods
		}
	}
	return policy
}
