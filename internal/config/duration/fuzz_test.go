package duration

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var unitNames = map[time.Duration][]string{
	time.Nanosecond: {"ns"}, time.Microsecond: {"us", "µs", "μs"}, time.Millisecond: {"ms"},
	time.Second: {"s", "sec", "secs", "second", "seconds"}, time.Minute: {"m", "min", "mins", "minute", "minutes"},
	time.Hour: {"h", "hr", "hrs", "hour", "hours"}, Day: {"d", "day", "days"},
	7 * Day: {"w", "wk", "wks", "week", "weeks"},
}

var numberAndWord = regexp.MustCompile(`([\d.]+)\s*(\pL+)\s*`)

// exactly adds up the nanoseconds of a text without rounding or overflow. It returns nil if any part is unclear.
func exactly(text string) *big.Rat {
	text = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), "+")
	switch {
	case text == "0":
		return new(big.Rat)
	case strings.EqualFold(text, "never"):
		return big.NewRat(int64(Never), 1)
	case text == "" || numberAndWord.ReplaceAllString(text, "") != "":
		return nil
	}
	total := new(big.Rat)
	for _, match := range numberAndWord.FindAllStringSubmatch(text, -1) {
		var unit time.Duration
		for size, names := range unitNames {
			if slices.Contains(names, strings.ToLower(match[2])) && match[2] != "M" {
				unit = size
			}
		}
		count, isNumber := new(big.Rat).SetString(match[1])
		if !isNumber || unit == 0 {
			return nil
		}
		total.Add(total, count.Mul(count, big.NewRat(int64(unit), 1)))
	}
	return total
}

// A text that is accepted means what exact arithmetic says, and means the same in a flag as in an annotation.
func FuzzParseWords(f *testing.F) {
	for _, seed := range []string{"1 day 12 hours", "2 Weeks", "90 secs", "1.5 Min", "1 M", "1 month", "1 5m", "+0",
		"1h 30", "500MS", " Never", "15250w1d23h47m16.854775806s", "0.333333333333333333333w", "1µs .5 hr"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseWords(text)
		if strict, strictErr := Parse(text); strictErr == nil && (err != nil || got != strict) {
			t.Fatalf("%q is %v in an annotation, but %v, %v in a flag", text, strict, got, err)
		}
		if err != nil {
			return
		}
		want := exactly(text)
		if want == nil {
			t.Fatalf("%q is unclear, but was read as %v", text, got)
		}
		// Each term is rounded to a nanosecond, and a week is 168 rounded hours.
		off := new(big.Rat).Sub(want, big.NewRat(int64(got), 1))
		if off.Abs(off).Cmp(big.NewRat(int64(168*len(text)), 1)) > 0 {
			t.Errorf("%q is %s ns, but was read as %d ns", text, want.FloatString(0), got)
		}
	})
}
