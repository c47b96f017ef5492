package object

import (
	"regexp"
	"strings"

	"gleaner/internal/kinds"
)

const funnelSelector = "app=funnel,taskId"

var executorName = regexp.MustCompile(`^(.+)-\d+$`)

// linkFunnelTask needs the ID in the name too: a ServiceAccount that many tasks share can carry the first one's label.
func (o *Object) linkFunnelTask(labels map[string]string) {
	if id := strings.ToLower(labels["taskId"]); labels["app"] == "funnel" && strings.Contains("-"+o.Name+"-", "-"+id+"-") {
		o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: id})
	}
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
