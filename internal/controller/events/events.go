// Package events tells people about verdicts that need their attention, through the log and through Kubernetes Events.
package events

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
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

// eventGap is the pause after each warning Event.
// Without it, one mistake that ten thousand Jobs share would flood the API server.
const eventGap = 100 * time.Millisecond

// Cluster creates Events, as package cluster does.
type Cluster interface {
	Emit(ctx context.Context, event cluster.Event) error
}

// Recorder has a queue of its own, so that a warning does not wait for the rate limit, the budget or a pause.
type Recorder struct {
	env     *stage.Env
	tracker *tracker.Tracker
	cluster Cluster
	level   Level
	queue   *queue.Queue
	// loggedFor holds the last message that was logged about each Namespace's marks.
	loggedFor map[string]string
}

// NewRecorder returns a Recorder that has warned of nothing.
func NewRecorder(env *stage.Env, t *tracker.Tracker, api Cluster, level Level) *Recorder {
	warnings := queue.New(queue.Options{Now: env.Clock.Now})
	return &Recorder{env: env, tracker: t, cluster: api, level: level, queue: warnings, loggedFor: map[string]string{}}
}

// Pool writes the warning Events.
func (r *Recorder) Pool() queue.Pool {
	return queue.Pool{Name: "events", Queue: r.queue, Workers: 1, Process: r.emitWarning}
}

// Warn logs a new reason that needs attention, and queues its Event. Only one goroutine may call it.
func (r *Recorder) Warn(e stage.Evaluation) {
	if e.Key.Kind == kinds.Namespace {
		delete(r.loggedFor, e.Key.Name)
	}
	if !e.ReasonChanged {
		return
	}
	traits := e.Verdict.Reason.Traits()
	// One mistake on a Namespace keeps all objects in it, and is worth one line.
	if traits.Warning != "" && (!e.Verdict.ByNamespace || r.loggedFor[e.Key.Namespace] != e.Verdict.Message) {
		if e.Verdict.ByNamespace {
			r.loggedFor[e.Key.Namespace] = e.Verdict.Message
		}
		r.env.Log.Warn(traits.Warning, record.LogAttrs(record.New(e.Object, e.Verdict))...)
	}
	if traits.Event != "" && r.level != None {
		r.queue.AddAt(e.Key, r.env.Clock.Now().Add(traits.EventDelay))
	}
}

func (r *Recorder) emitWarning(ctx context.Context, key object.Key) {
	current, _ := r.tracker.Assess(key)
	if reason := current.Verdict.Reason.Traits().Event; reason != "" {
		uid := string(current.Object.UID())
		r.emit(ctx, cluster.Event{Key: key, UID: uid, Warning: true, Reason: reason, Message: current.Verdict.Message})
		_ = r.env.Clock.Sleep(ctx, eventGap)
	}
}

// EmitDeleted writes the Event for a deletion, if the level asks for one.
func (r *Recorder) EmitDeleted(ctx context.Context, key object.Key, deleted store.Record) {
	if r.level == All {
		message := "gleaner deleted it (" + deleted.Reason + "). " + deleted.Message
		r.emit(ctx, cluster.Event{Key: key, UID: deleted.UID, Reason: "Deleted", Message: message})
	}
}

// EmitNotice tells a workload's author when the workload will go, and how to keep it.
func (r *Recorder) EmitNotice(ctx context.Context, o *object.Object, v policy.Verdict, deadline string) error {
	if r.level == None {
		return nil
	}
	event := cluster.Event{Key: o.Key, UID: string(o.UID()), Warning: true, Reason: "DeletionScheduled"}
	event.Message = fmt.Sprintf("gleaner will delete it at %s. %s To keep it, run: kubectl -n %s annotate %s %s %s=true",
		deadline, v.Message, o.Namespace, o.Kind.Qualified(), o.Name, object.KeepMark)
	return r.cluster.Emit(ctx, event)
}

// emit does not retry. The log and the history are the lasting record, and an Event is only a convenience.
func (r *Recorder) emit(ctx context.Context, event cluster.Event) {
	if err := r.cluster.Emit(ctx, event); err != nil && ctx.Err() == nil {
		r.env.Log.Warn("cannot write an Event",
			"kind", event.Kind.Name, "namespace", event.Namespace, "name", event.Name, "error", err)
	}
}
