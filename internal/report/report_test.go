package report

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestClusterTextStaysText(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, slices.Values([]Item{{Name: "a\x1b[2J\nb\tc\u202e\xff"}}), Columns{}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Count(text, "\n") != 2 || strings.ContainsAny(text, "\x1b\t\u202e") {
		t.Errorf("got %q", text)
	}
}

func TestJSONIsValidAtAnyLength(t *testing.T) {
	for n := range 3 {
		var out strings.Builder
		var list struct{ Items []Item }
		if err := (Document{Items: slices.Values(make([]Item, n))}).Write(&out, "json"); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal([]byte(out.String()), &list); err != nil || list.Items == nil || len(list.Items) != n {
			t.Errorf("%d items: %v in %s", n, err, out.String())
		}
	}
}

func TestDrainKeepsToPaceAndBudget(t *testing.T) {
	unlimited := math.Inf(1)
	for _, test := range []struct {
		rate, budget float64
		n            int
		want         time.Duration
	}{
		{20, unlimited, 100_000, 5000 * time.Second},
		{20, 1000, 1000, 50 * time.Second},
		{20, 1000, 2020, 2*time.Hour + time.Second},
		{unlimited, 10, 11, time.Hour},
		{0.001, 10, 11, 11000 * time.Second},
		{20, 10, 0, 0},
	} {
		if got := (&Plan{Rate: test.rate, Budget: test.budget}).drain(test.n); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
