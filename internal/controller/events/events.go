// Package events tells people about verdicts that need their attention, through the log and through Kubernetes Events.
package events

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/record"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/worker"
	"gleaner/queue"
	"gleaner/store"
)

// Level says which Kubernetes Events are written.
type Level string

// The choices of --events.
const (
	None     Level = "none"
	Warnings Level = "warnings"
	All      Level = "all"
)

// eventGap is the pause after each warning Event. Without it, one mistake that ten thousand Jobs share would flood the API server.
const eventGap = 100 * time.Millisecond

// warning says how people are told of a verdict's reason.
type warning struct {
	// log is the message of the log line, or empty for none.
	log string
	// event is the reason of the Event, or empty for none. It is written if the verdict still stands after delay.
	event string
	delay time.Duration
}

var warnings = map[policy.Reason]warning{
	policy.BadTTL:    {log: "keeping an object whose TTL cannot be read", event: "BadTTL"},
	policy.BadMark:   {log: "keeping an object because of a label or annotation that gleaner cannot follow", event: "BadMark"},
	policy.Recreated: {log: "keeping a Job that keeps coming back after gleaner has deleted it", event: "Recreated"},
	// The kind file is the operator's to correct, so the tenant gets no Event.
	policy.BadExpression: {log: "keeping an object on which a CEL expression of its kind fails"},
	// The delay gives a launcher time to create the Service of a Job that it has just created.
	policy.ServiceMissing: {event: "ServiceMissing", delay: 5 * time.Second},
}

// Emitter creates Events, as package cluster does.
type Emitter interface {
	Emit(ctx context.Context, event cluster.Event) error
}

// Config is what a Recorder needs.
type Config struct {
	Level   Level
	Tracker *tracker.Tracker
	Cluster Emitter
	Log     *slog.Logger
	Clock   clock.Clock
}

// Recorder writes warnings from a queue of its own, so that they do not wait for the rate limit, the budget or the end of a pause.
type Recorder struct {
	config Config
	queue  *queue.Queue[object.Key]
	// loggedFor holds the last message that was logged about each Namespace's marks. The Tracker's lock guards it.
	loggedFor map[string]string
}

// NewRecorder starts to observe the Tracker's verdicts.
func NewRecorder(config Config) *Recorder {
	byNamespace := func(key object.Key) string { return key.Namespace }
	r := &Recorder{config: config, queue: queue.New(queue.Options[object.Key]{Now: config.Clock.Now, Lane: byNamespace}), loggedFor: map[string]string{}}
	config.Tracker.Observe(tracker.Observer{Changed: r.objectChanged, Evaluated: r.objectEvaluated})
	return r
}

// Pool writes the warning Events.
func (r *Recorder) Pool() worker.Pool {
	return worker.Pool{Name: "events", Queue: r.queue, Workers: 1, Process: r.emitWarning}
}

func (r *Recorder) objectChanged(old, _ *object.Object) {
	if old != nil && old.Kind == kinds.Namespace {
		delete(r.loggedFor, old.Name)
	}
}

func (r *Recorder) objectEvaluated(e tracker.Evaluation) {
	if !e.ReasonChanged {
		return
	}
	w := warnings[e.Verdict.Reason]
	// One mistake on a Namespace keeps all objects in it, and is worth one line.
	if w.log != "" && (!e.Verdict.ByNamespace || r.loggedFor[e.Key.Namespace] != e.Verdict.Message) {
		if e.Verdict.ByNamespace {
			r.loggedFor[e.Key.Namespace] = e.Verdict.Message
		}
		r.config.Log.Warn(w.log, record.LogAttrs(record.New(e.Object, e.Verdict))...)
	}
	if w.event != "" && r.config.Level != None {
		r.queue.AddAt(e.Key, r.config.Clock.Now().Add(w.delay))
	}
}

func (r *Recorder) emitWarning(ctx context.Context, key object.Key) {
	current, _ := r.config.Tracker.Assess(key)
	if w := warnings[current.Verdict.Reason]; w.event != "" {
		r.emit(ctx, cluster.Event{Key: key, UID: string(current.Object.UID()), Warning: true, Reason: w.event, Message: current.Verdict.Message})
		_ = r.config.Clock.Sleep(ctx, eventGap)
	}
}

// Deleted writes the Event for a deletion, if the level asks for one.
func (r *Recorder) Deleted(ctx context.Context, key object.Key, deleted store.Record) {
	if r.config.Level == All {
		r.emit(ctx, cluster.Event{Key: key, UID: deleted.UID, Reason: "Deleted", Message: "gleaner deleted it (" + deleted.Reason + "). " + deleted.Message})
	}
}

// EmitNotice tells a workload's author when the workload will go, and how to keep it.
func (r *Recorder) EmitNotice(ctx context.Context, o *object.Object, v policy.Verdict, deadline string) error {
	if r.config.Level == None {
		return nil
	}
	message := fmt.Sprintf("gleaner will delete it at %s. %s To keep it, run: kubectl -n %s annotate %s %s %s=true", deadline, v.Message, o.Namespace, o.Kind.Qualified(), o.Name, object.KeepMark)
	return r.config.Cluster.Emit(ctx, cluster.Event{Key: o.Key, UID: string(o.UID()), Warning: true, Reason: "DeletionScheduled", Message: message})
}

// emit does not retry. The log and the history are the lasting record, and an Event is only a convenience.
func (r *Recorder) emit(ctx context.Context, event cluster.Event) {
	if err := r.config.Cluster.Emit(ctx, event); err != nil && ctx.Err() == nil {
		r.config.Log.Warn("cannot write an Event", "kind", event.Kind.Name, "namespace", event.Namespace, "name", event.Name, "error", err)
	}
}
