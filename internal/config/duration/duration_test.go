package duration

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "90s": 90 * time.Second, "1d12h": 36 * time.Hour, "2w": 14 * Day, "1.5d": 36 * time.Hour,
		" 7D\r\n": 7 * Day, "\u00a01H30m\t": 90 * time.Minute, "\ufeff5m": 5 * time.Minute, "500MS": 500 * time.Millisecond,
		"never": Never, " NEVER ": Never, "+1h": time.Hour,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]error{
		"": errSyntax, "d": errSyntax, "3 days": errSyntax, "1h30": errSyntax, "1y": errSyntax, "1mo": errSyntax,
		"1h-5m": errSyntax, "1,5h": errSyntax,
		"30": errUnit, "1.5": errUnit, "-1h": errNegative, "-0": errNegative, "1M": errMonths, "1H30M": errMonths,
		"1M5s":    errMonths,
		"106752d": errOverflow, "99999999999999999999h": errOverflow, "15000w15000w": errOverflow,
		strings.Repeat("1s", 100): errSyntax,
	} {
		if got, err := Parse(text); !errors.Is(err, want) {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseReadsWhatFormatAndGoWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		d := time.Duration(random.Int64() >> random.IntN(63))
		for _, text := range []string{Format(d), d.String(),
			" " + strings.ReplaceAll(strings.ToUpper(Format(d)), "M", "m") + "\n"} {
			if got, err := Parse(text); got != d || err != nil {
				t.Fatalf("Parse(%q) = %v, %v; want %v", text, got, err, d)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1d12h", "never", "1.5w", "106751d23h", "1M", "-1s", ".5us"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Format(d)); d < 0 || again != d || err != nil {
			t.Errorf("%q is %v, which reads back as %v, %v", text, d, again, err)
		}
		if standard, err := time.ParseDuration(text); err == nil && standard != d {
			t.Errorf("%q is %v, and to Go %v", text, d, standard)
		}
	})
}
