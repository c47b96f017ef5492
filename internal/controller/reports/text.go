package reports

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

const (
	// maxShown holds any kind with a name that is a DNS subdomain. maxFailure holds a reason and a container.
	maxShown   = 320
	maxFailure = 240
	timeLayout = "2006-01-02 15:04"
)

// content is all that a report's text follows from. It has neither the present time nor a time that counts from it,
// so that the text stays the same as time passes.
type content struct {
	namespace  string
	standstill Standstill
	times      times
	next       next
	lately     []row
	window     time.Duration
	// isOutOfScope is set if the report stays only because it cannot be deleted.
	isOutOfScope bool
}

func (c content) isEmpty() bool { return c.next.total == 0 && len(c.lately) == 0 }

// shown keeps text from the cluster on one line of bounded length, with nothing that a terminal could act on.
func shown(text string) string { return shownUpTo(text, maxShown) }

func shownUpTo(text string, limit int) string {
	if text = report.Printable(text); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}

func stamp(at time.Time) string { return at.UTC().Format(timeLayout) }

// page aligns the cells of adjacent lines. It writes to memory, and so cannot fail.
type page struct{ *tabwriter.Writer }

func (p page) linef(format string, args ...any) { _, _ = fmt.Fprintf(p, format+"\n", args...) }

func (c content) text() string {
	if c.isOutOfScope {
		return "The gleaner that wrote this report no longer deletes anything in this namespace.\n"
	}
	var text strings.Builder
	p := page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	p.linef("gleaner deletes finished and expired work in this namespace.")
	p.linef("All that a workload owns goes with it: its Pods and their logs, and its claims AND THEIR DATA.")
	p.linef("Work that has an owner, such as a CronJob, or that a deployment tool manages, may stay.")
	p.linef("This report is updated at most once a minute. Times are in UTC.")
	if at := c.next.namespaceAt; !at.IsZero() {
		p.linef("\nTHIS WHOLE NAMESPACE GOES AT %s, with everything in it.", stamp(at))
	}
	if c.standstill.Paused {
		p.linef("\nYour operators have paused gleaner. What is due goes when they resume it.")
	} else if until := c.standstill.HeldUntil; !until.IsZero() {
		p.linef("\nYour operators have changed the rules. Nothing goes before %s.", stamp(until))
	}
	c.writeNext(p)
	c.writeLately(p)
	c.writeTimes(p)
	c.writeAdvice(p)
	_ = p.Flush()
	return text.String()
}

func (c content) writeNext(p page) {
	p.linef("\nWhat goes next")
	writeRows(p, "NOT BEFORE", c.next.rows)
	if more := c.next.total - len(c.next.rows); more > 0 {
		p.linef("  and %d more", more)
	}
}

func (c content) writeLately(p page) {
	if len(c.lately) == maxRows {
		p.linef("\nWhat went lately (the last %d)", maxRows)
	} else {
		p.linef("\nWhat went lately (in the last %s)", duration.Format(c.window))
	}
	writeRows(p, "DELETED", c.lately)
}

// writeRows puts the name last, so that a long one does not widen the other rows.
func writeRows(p page, timeHeading string, rows []row) {
	if len(rows) == 0 {
		p.linef("  Nothing.")
		return
	}
	p.linef("  %s\tWHY\tOBJECT", timeHeading)
	for _, r := range rows {
		p.linef("  %s\t%s\t%s", stamp(time.Unix(r.at, 0)), r.why(), shown(r.kind.Value()+"/"+r.name))
		if r.takesClaims {
			p.linef("  \t\t  Its claims go too, and THEIR DATA MAY BE ERASED.")
		}
		if r.failure != "" {
			p.linef("  \t\t  It had failed: %s", shownUpTo(r.failure, maxFailure))
		}
	}
}

// phrases are for the reasons whose tokens mean nothing to someone who has not read the manual.
var phrases = map[policy.Reason]string{
	policy.TTLMark:        "time set by " + object.TTLMark,
	policy.OwnTTL:         "its own TTL",
	policy.MaxTTL:         "longest time allowed",
	policy.OverLimit:      "too many newer runs",
	policy.JobGone:        "its Job is gone",
	policy.ParentGone:     "its parent is gone",
	policy.ServiceGone:    "its Service is gone",
	policy.WorkerGone:     "its worker is gone",
	policy.PodsGone:       "its Pods are gone",
	policy.PodTTL:         "its workload finished",
	policy.Stuck:          "cannot start",
	policy.ServiceMissing: "has no Service",
	policy.Sidecar:        "only a sidecar runs",
	policy.Superseded:     "a later run succeeded",
	policy.WithOwner:      "with its owner",
}

func (r row) why() string {
	why, isKnown := phrases[policy.Reason(r.reason.Value())]
	if !isKnown {
		why = r.reason.Value()
	}
	if r.archived {
		why += ", archived"
	}
	return why
}

func (c content) writeTimes(p page) {
	if len(c.times.notes)+len(c.times.groups) > 0 {
		p.linef("\nThe times that apply here")
	}
	for _, note := range c.times.notes {
		p.linef("  %s", note)
	}
	for i, g := range c.times.groups {
		if i == 0 {
			p.linef("  For %s:", g.title)
		} else {
			p.linef("  Otherwise, for %s:", g.title)
		}
		for _, l := range g.lines {
			p.linef("    %s\t%s", l.label, l.value)
		}
	}
}

// writeAdvice puts no object's name into a command, because a name can hold what a shell would run.
func (c content) writeAdvice(p page) {
	annotate := "  kubectl -n " + c.namespace + " annotate KIND/NAME"
	p.linef("\nHow to keep something")
	p.linef("%s %s=true\t# one object", annotate, object.KeepMark)
	p.linef("  kubectl annotate namespace %s %s=true\t# everything here", c.namespace, object.KeepMark)
	p.linef("  No mark stops Kubernetes from acting on ttlSecondsAfterFinished.")
	p.linef("\nHow to have something deleted at a time that you choose")
	p.linef("  The object then goes, with any claim that it owns and its data, even if it would stay without the mark.")
	p.linef("%s %s=30d\t# delete it 30 days after it has finished", annotate, object.TTLMark)
	p.linef("%s %s=YYYY-MM-DD\t# delete it when that day ends, even if it is running", annotate, object.ExpiresMark)
	p.linef("  Add --overwrite to change a mark.")
}
