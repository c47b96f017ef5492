package object

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/config/duration"
)

// The marks of kube-janitor. gleaner deletes nothing because of them, but nothing before the time that they ask for.
const (
	janitorTTL     = "janitor/ttl"
	janitorExpires = "janitor/expires"
)

// Janitor is what an object's marks for kube-janitor ask for. It is zero if the object has none.
type Janitor struct {
	// Mark is the mark that decides, as KEY=VALUE.
	Mark string
	// Until is zero if the mark says forever, or cannot be read.
	Until      time.Time
	Unreadable bool
}

// expiryLayouts are times in UTC, unless they give an offset. kube-janitor takes a date for the start of that day.
var expiryLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
}

// readJanitor returns the mark that keeps the object longest.
func readJanitor(meta metav1.Object) (longest Janitor) {
	for _, key := range []string{janitorTTL, janitorExpires} {
		for _, value := range markValues(meta, key) {
			j := Janitor{Mark: fmt.Sprintf("%s=%.40q", key, value)}
			if key == janitorTTL {
				j.Until, j.Unreadable = afterCreation(value, meta.GetCreationTimestamp().Time)
			} else {
				j.Until, j.Unreadable = expiry(value)
			}
			if j.Until.IsZero() {
				return j
			}
			if j.Until.After(longest.Until) {
				longest = j
			}
		}
	}
	return longest
}

func afterCreation(value string, created time.Time) (until time.Time, unreadable bool) {
	if strings.EqualFold(strings.TrimSpace(value), "forever") {
		return until, false
	}
	ttl, err := duration.Parse(value)
	if err != nil || ttl == duration.Never {
		return until, err != nil
	}
	return created.Add(ttl).UTC(), false
}

func expiry(value string) (until time.Time, unreadable bool) {
	value = strings.Replace(strings.ToUpper(strings.TrimSpace(value)), " ", "T", 1)
	for _, layout := range expiryLayouts {
		if at, err := time.Parse(layout, value); err == nil && at.Before(farFuture) {
			return at.UTC(), false
		} else if err == nil {
			return until, false
		}
	}
	return until, true
}
