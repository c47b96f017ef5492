package report

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"
)

func TestCSVHoldsNoFormula(t *testing.T) {
	var out strings.Builder
	if err := planCSV(&out, []Item{{Name: `=HYPERLINK("x")`, Action: "keep", Follows: "job/a",
		Message: "one, two\nthree"}}); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][2] != `'=HYPERLINK("x")` || rows[1][4] != Follow {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestTotalsCountOnlyWhatGoes(t *testing.T) {
	now, totals := time.Now(), NewTotals()
	for _, e := range []Entry{
		{Kind: "job", HasVerdict: true, Item: Item{Namespace: "a", Action: "delete"}, Finished: now.Add(-100 * time.Hour)},
		{Kind: "job", HasVerdict: true, Item: Item{Namespace: "a", Action: "keep"}, Finished: now.Add(-900 * time.Hour)},
		{Kind: "pod", Item: Item{Namespace: "a", Action: "keep", Follows: "job/x"}},
		{Kind: "persistentvolumeclaim", Item: Item{Namespace: "b", Action: "keep", Follows: "job/y"}, Bytes: 3 << 29,
			Erased: true},
		{Kind: "persistentvolumeclaim", HasVerdict: true, Item: Item{Namespace: "b", Action: "wait"}, Bytes: 2 << 30},
	} {
		totals.Add(e)
	}
	var out strings.Builder
	if err := totals.Write(&out, now); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"job 1 0 0 persistentvolumeclaim 0 1 1", "workloads: 1", "Claims: 2, with 3.5 GiB",
		"erased: 1, with 1.5 GiB", "4d ago", "b (2), a (1)"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, out.String())
		}
	}
}
