package object

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
)

// This file reads the marks that name a time which does not depend on a workload's end.

// The marks of kube-janitor.
const (
	JanitorTTL     = "janitor/ttl"
	JanitorExpires = "janitor/expires"
)

// Expiry is the time that some marks ask for. It is zero if the object has none of them.
type Expiry struct {
	// Mark is the mark that decides, as KEY=VALUE.
	Mark string
	// Until is zero if the mark says never, cannot be read, or counts from a start that has yet to come.
	Until time.Time
	// Problem says why the mark cannot be read.
	Problem string
	// AwaitsStart is set if the mark counts from a start that has yet to come.
	AwaitsStart bool
}

// latest returns the expiry that keeps an object longer.
func latest(a, b Expiry) Expiry {
	switch {
	case a.Mark == "" || (b.Problem != "" && a.Problem == ""):
		return b
	case b.Mark == "" || a.Until.IsZero():
		return a
	case b.Until.IsZero() || b.Until.After(a.Until): // guard: latest-expiry-wins
		return b
	}
	return a
}

// times holds an object's marks of this file. gleaner/max-age can be read only together with the object's status.
type times struct {
	janitor, expires Expiry
	maxAge           TTL
	isAnnotated      bool
}

func (m Marks) timesOrZero() (t times) {
	if m.AsksForTime() {
		t = m.times.Value()
	}
	return t
}

// AsksForTime reports whether the object has gleaner/expires, gleaner/max-age or a mark for kube-janitor.
func (m Marks) AsksForTime() bool { return m.times != unique.Handle[times]{} }

// HasTimeAsAnnotation reports whether any of those marks is an annotation, and not only a label.
func (m Marks) HasTimeAsAnnotation() bool { return m.timesOrZero().isAnnotated }

// MaxAge returns the value of gleaner/max-age.
func (m Marks) MaxAge() TTL { return m.timesOrZero().maxAge }

// Janitor returns what the marks for kube-janitor ask for.
func (m Marks) Janitor() Expiry { return m.timesOrZero().janitor }

// Expiry returns the latest of the times that gleaner/expires, gleaner/max-age and the marks for kube-janitor ask for.
func (o *Object) Expiry() Expiry {
	t := o.Marks().timesOrZero()
	expiry := latest(t.expires, t.janitor)
	if !t.maxAge.Set {
		return expiry
	}
	byAge := Expiry{Mark: MaxAgeMark, Problem: t.maxAge.Problem}
	if byAge.Problem == "" {
		aging := o.Aging()
		if aging.Start.IsZero() && o.Finish != nil {
			// A Pod can fail without ever having started.
			aging.Start = o.Finish.At
		}
		byAge.Mark += "=" + duration.Format(t.maxAge.Value)
		byAge.Until, byAge.Problem, byAge.AwaitsStart = aging.Reaches(t.maxAge.Value), aging.Problem, aging.Start.IsZero()
	}
	return latest(expiry, byAge)
}

// kube-janitor has passed over any value that these do not match, so nobody expects such an object to go.
var (
	janitorDuration = regexp.MustCompile(`^\d+[smhdw]$`)
	janitorTime     = regexp.MustCompile(`^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?Z?)?$`)
)

func (r *Reader) readTimes(marks *Marks, meta metav1.Object) {
	isConvention := slices.Contains(r.Conventions, kinds.Janitor)
	afterCreation := func(value string) (time.Time, error) {
		ttl, err := duration.Parse(value)
		if err == nil && isConvention && !janitorDuration.MatchString(value) { // guard: janitor-form
			err = errors.New("kube-janitor takes one whole number and a lower-case s, m, h, d or w, as in 36h, or forever")
		}
		if isForEver(value) || err != nil || ttl == duration.Never {
			return time.Time{}, err
		}
		return meta.GetCreationTimestamp().Add(ttl), nil
	}
	atTime := func(value string) (time.Time, error) {
		if isConvention && !janitorTime.MatchString(value) { // guard: janitor-time-form
			return time.Time{}, errors.New("kube-janitor takes a date or a time in UTC, as in 2030-01-31T12:00:00Z")
		}
		return parseJanitorTime(value)
	}
	t := times{
		janitor: latest(expiryMark(meta, JanitorTTL, afterCreation), expiryMark(meta, JanitorExpires, atTime)),
		expires: expiryMark(meta, ExpiresMark, parseExpires), maxAge: ttlMark(meta, MaxAgeMark),
	}
	if t == (times{}) {
		return
	}
	annotations := meta.GetAnnotations()
	for _, key := range []string{ExpiresMark, MaxAgeMark, JanitorTTL, JanitorExpires} {
		t.isAnnotated = t.isAnnotated || len(markValues(&metav1.ObjectMeta{Annotations: annotations}, key)) > 0
	}
	// kube-janitor reads no label, and no other spelling of its keys. So those must not come to delete anything.
	isForJanitor := annotations[JanitorTTL] != "" || annotations[JanitorExpires] != ""
	marks.times, marks.Expire = unique.Make(t), t.expires.Mark != "" || t.maxAge.Set
	if isForJanitor && isConvention { // guard: janitor-convention
		marks.Expire = true
	}
}

func isForEver(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return value == "never" || value == "forever"
}

// expiryMark returns the later time if both the label and the annotation are set.
func expiryMark(meta metav1.Object, key string, parse func(string) (time.Time, error)) (found Expiry) {
	for _, value := range markValues(meta, key) {
		e := Expiry{Mark: fmt.Sprintf("%s=%.40q", key, value)}
		switch at, err := parse(value); {
		case isForEver(value):
		case err != nil:
			e.Problem = fmt.Sprintf("%s is %.40q: %v", key, value, err)
		// A template that lacks a value writes the Unix epoch, or the start of the calendar.
		case key != JanitorTTL && at.Year() <= 1970: // guard: implausible-expiry
			e.Problem = fmt.Sprintf("%s is %.40q, which looks like a time that was never set", key, value)
		case at.Before(farFuture):
			e.Until = at.UTC()
		}
		found = latest(found, e)
	}
	return found
}

var (
	// dateLayouts all put the year first or name the month, so none can take a day for a month.
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006",
	}
	timeLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04"}
	zoneLayouts = []string{"Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"}

	errNoTime = errors.New("write the year first, as in 2030-01-31 or 2030-01-31T12:00:00Z, or never")
	errNoZone = errors.New("it has no time zone; add Z for UTC, or an offset such as +01:00")
)

func parseWith(layouts []string, suffix, value string) (time.Time, bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout+suffix, value); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// parseTimeOfDay also takes a space for the T, and small letters. A time without a zone comes back as UTC.
func parseTimeOfDay(value string) (at time.Time, err error) {
	value = strings.ToUpper(strings.TrimSpace(value))
	if afterDate := len(time.DateOnly); len(value) > afterDate && value[afterDate] == ' ' {
		value = value[:afterDate] + "T" + value[afterDate+1:]
	}
	for _, zone := range zoneLayouts {
		if at, ok := parseWith(timeLayouts, zone, value); ok {
			return at, nil
		}
	}
	if at, ok := parseWith(timeLayouts, "", value); ok {
		return at, errNoZone
	}
	return at, errNoTime
}

// parseExpires takes a date for the end of that day in UTC, by when the day has begun in every time zone.
func parseExpires(value string) (time.Time, error) {
	if day, ok := parseWith(dateLayouts, "", strings.TrimSpace(value)); ok {
		return day.Add(duration.Day), nil
	}
	return parseTimeOfDay(value)
}

// parseJanitorTime does as kube-janitor: a date is the start of that day, and a time is in UTC.
func parseJanitorTime(value string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, strings.TrimSpace(value)); err == nil {
		return day, nil
	}
	at, err := parseTimeOfDay(value)
	if errors.Is(err, errNoZone) {
		return at, nil
	}
	return at, err
}
