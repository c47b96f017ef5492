package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner/test/golden"
)

func TestGeneratedMetrics(t *testing.T) {
	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, d := range New(Options{Now: time.Now}).described {
		rows = append(rows, []string{golden.Code(d.name), d.kind, golden.Code(d.labels...), d.help})
	}
	golden.Section(t, "docs/metrics.md", "metrics", golden.Table(rows))
}

func TestSeriesOfALongEmptyNamespaceAreDropped(t *testing.T) {
	now := time.Unix(1e9, 0)
	m := New(Options{Now: func() time.Time { return now }})
	count := func(namespace string) int {
		response := httptest.NewRecorder()
		m.Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return strings.Count(response.Body.String(), `namespace="`+namespace+`"`)
	}
	m.CountObjects("job", "busy", "keep", "unfinished", 1)
	m.CountObjects("job", "emptied", "delete", "failed", 1)
	m.CountObjects("job", "emptied", "delete", "failed", -1)
	m.Deleted("job", "emptied", "succeeded", 0)

	now = now.Add(forgetAfter - time.Minute)
	if n := count("emptied"); n != 3 {
		t.Errorf("%d series within the hour, want 3", n)
	}
	now = now.Add(2 * time.Minute)
	if emptied, busy := count("emptied"), count("busy"); emptied != 0 || busy != 1 {
		t.Errorf("after the hour there are %d series of the empty namespace, and %d of the other", emptied, busy)
	}
}
