package policy

import (
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
)

// Announcement is a write that a verdict asks for, to keep a workload's annotation gleaner/delete-at true.
type Announcement uint8

// The announcements.
const (
	NoAnnouncement Announcement = iota
	// GiveNotice sets the annotation and writes an Event. The notice counts from then.
	GiveNotice
	// CorrectDeadline sets the annotation again, and changes nothing else.
	CorrectDeadline
	// WithdrawNotice removes the annotation.
	WithdrawNotice
)

// Notice is the part of a verdict that is about telling a workload's author before the workload goes.
type Notice struct {
	// Period is how long the workload stays after it was announced. It is zero if no notice applies.
	Period time.Duration
	// From is when a workload that is still far from its deadline is to be announced. Otherwise it is zero.
	From time.Time
	// Since must be passed back in Memory.NoticeSince. It is zero unless a notice is running.
	Since time.Time
	Write Announcement
}

// FormatDeadline returns the value of gleaner/delete-at.
func FormatDeadline(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// promisesMore reports whether the value of gleaner/delete-at is a time after deadline.
func promisesMore(shown string, deadline time.Time) bool {
	at, err := time.Parse(time.RFC3339, shown)
	return err == nil && at.After(deadline)
}

// withNotice holds a workload's deletion until it has been announced for long enough. It is announced
// that long before its deadline, so a notice delays only what was due already, or has a shorter TTL.
func (e evaluation) withNotice(v Verdict) Verdict {
	// A Pod that goes before its workload gets no notice, because nobody watches each Pod of a run.
	if !e.o.Kind.GetsNotice() || e.o.Terminating || v.Unread != nil || e.podTTLWorkload(e.o, e.facts) != nil {
		return v
	}
	shown, isShown := e.o.Announcement()
	if v.Pending() {
		v.Notice.Period = e.noticePeriod(v)
	}
	from := v.DeleteAt.Add(-v.Notice.Period)
	afterNotice := e.memory.NoticeSince.Add(v.Notice.Period)
	switch {
	case v.Notice.Period == 0 || e.now.Before(from):
		if v.Notice.Period > 0 {
			v.Notice.From = from
		}
		// A workload that is due needs no annotation taken off.
		if isShown && !e.memory.JustAnnounced && v.Action != Delete {
			v.Notice.Write = WithdrawNotice
		}
		return v
	case e.memory.NoticeSince.IsZero() || (!isShown && !e.memory.JustAnnounced): // guard: notice-given
		v = v.NotBefore(e.now.Add(v.Notice.Period), e.now)
		v.Notice.Write = GiveNotice
	// guard: notice-of-another-replica
	case !e.memory.JustAnnounced && promisesMore(shown, v.NotBefore(afterNotice, e.now).DeleteAt):
		// Another replica, with a store of its own, has led meanwhile and has announced a later deadline.
		v = v.NotBefore(e.now.Add(v.Notice.Period), e.now)
		v.Notice.Write = GiveNotice
	default:
		v.Notice.Since = e.memory.NoticeSince
		v = v.NotBefore(afterNotice, e.now) // guard: notice-period
		if v.Action == Wait && shown != FormatDeadline(v.DeleteAt) && !e.memory.JustAnnounced {
			v.Notice.Write = CorrectDeadline
		}
	}
	v.Message += " It goes no sooner than " + duration.Format(v.Notice.Period) + " after gleaner has announced that."
	return v
}

// noticePeriod gives a Namespace the longest notice that anything in it would get.
func (e evaluation) noticePeriod(v Verdict) time.Duration {
	period := e.Notice
	if e.o.Kind != kinds.Namespace {
		return period
	}
	for _, o := range v.Cascade.Members {
		if o.Kind.GetsNotice() && e.Kinds.Has(o.Kind) {
			period = max(period, e.of(o).Notice)
		}
	}
	return period
}
