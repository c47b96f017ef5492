package object

import (
	"regexp"
	"strings"

	"gleaner/internal/kinds"
)

// Funnel is a server for GA4GH task execution. It runs each task as a worker Job that is named
// after the task's ID, and the worker starts executor Jobs. Older versions set no owner references.

var executorName = regexp.MustCompile(`^(.+)-\d+$`)

// linkFunnelTask ties a companion to the worker Job of its task.
func (o *Object) linkFunnelTask(labels map[string]string) {
	if labels["app"] != "funnel" {
		return
	}
	// A ServiceAccount that many tasks share can carry the first task's label, so the name must hold the ID too.
	id := strings.ToLower(labels["taskId"])
	if !strings.Contains("-"+o.Name+"-", "-"+id+"-") { // guard: funnel-id-in-name
		return
	}
	o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: id})
}

// linkFunnelWorker ties the executor Job ID-N to the worker Job ID.
func (o *Object) linkFunnelWorker(labels map[string]string) {
	if labels["app"] != "funnel-executor" {
		return
	}
	if match := executorName.FindStringSubmatch(o.Name); match != nil {
		o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: match[1]})
	}
}
