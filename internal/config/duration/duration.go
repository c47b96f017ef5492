// Package duration parses and formats the durations in flags and annotations.
// It accepts Go's duration syntax, plus days, weeks and "never".
package duration

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Never is longer than every other duration, so max picks the longer of two TTLs without a special case.
const Never = time.Duration(math.MaxInt64)

// Day ignores daylight saving: it is 24 hours.
const (
	Day = 24 * time.Hour
)

const maxLength = 128

var (
	term   = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h|d|w)`)
	number = regexp.MustCompile(`^[\d.]+$`)
	months = regexp.MustCompile(`M($|[^sS])`)

	errSyntax   = errors.New("not a duration; write one like 90s, 30m, 12h, 1d12h, 2w or never")
	errUnit     = errors.New("a number needs a unit; write one like 90s, 30m, 12h or 7d")
	errNegative = errors.New("a duration cannot be negative; write one like 30m, or never")
	errMonths   = errors.New("a capital M could mean minutes or months; write 5m for minutes or 30d for a month")
	errOverflow = errors.New("longer than 292 years; write never")
)

// Parse parses a duration. It ignores surrounding spaces and letter case, except that it
// rejects a capital M as a unit, which could mean minutes or months.
func Parse(text string) (time.Duration, error) {
	if len(text) > maxLength {
		return 0, errSyntax
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	lower := strings.TrimPrefix(strings.ToLower(text), "+")
	switch {
	case lower == "never":
		return Never, nil
	case lower == "0":
		return 0, nil
	case strings.HasPrefix(lower, "-"):
		return 0, errNegative
	case number.MatchString(lower):
		return 0, errUnit
	}
	total, err := sum(lower)
	if err == nil && months.MatchString(text) {
		return 0, errMonths
	}
	return total, err
}

var (
	spelledOut = regexp.MustCompile(`(?i)(\d)\s*(?:(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)(?:ee)?ks?)\b`)
	spaces     = regexp.MustCompile(`(\d)\s+(\pL)|(\pL)\s+(\d)`)
)

// ParseWords is Parse that also takes spaces, and units that are spelled out, as in "1 day 12 hours". It is for flags.
// An annotation goes through Parse, because an object with an annotation that gleaner cannot read stays, and must stay
// after an upgrade too.
func ParseWords(text string) (time.Duration, error) {
	if len(text) <= maxLength {
		text = spelledOut.ReplaceAllStringFunc(text, func(term string) string {
			return strings.ToLower(spelledOut.ReplaceAllString(term, "$1$2$3$4$5$6"))
		})
		text = spaces.ReplaceAllString(text, "$1$2$3$4")
	}
	return Parse(text)
}

func sum(text string) (time.Duration, error) {
	var total time.Duration
	for {
		match := term.FindStringSubmatch(text)
		if match == nil {
			return 0, errSyntax
		}
		unit, scale := match[2], int64(1)
		switch unit {
		case "d":
			unit, scale = "h", 24
		case "w":
			unit, scale = "h", 7*24
		}
		// The regular expression has checked the syntax, so ParseDuration can fail only on overflow.
		part, err := time.ParseDuration(match[1] + unit)
		if err != nil || part > (Never-1-total)/time.Duration(scale) {
			return 0, errOverflow
		}
		total += part * time.Duration(scale)
		text = text[len(match[0]):]
		if text == "" {
			return total, nil
		}
	}
}

// Format returns d in a form that Parse accepts. It omits units whose value is zero.
func Format(d time.Duration) string {
	if name, ok := map[time.Duration]string{Never: "never", 0: "0s", Day: "24h"}[d]; ok {
		return name
	}
	var text string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text += strconv.FormatInt(int64(d/unit.size), 10) + unit.name
			d %= unit.size
		}
	}
	if d != 0 {
		text += d.String()
	}
	return text
}
