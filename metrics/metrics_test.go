package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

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

// stuckScraper never reads its reply.
type stuckScraper struct {
	*httptest.ResponseRecorder
	until <-chan struct{}
}

func (s stuckScraper) Write(data []byte) (int, error) {
	<-s.until
	return len(data), nil
}

func TestScrapersThatDoNotReadAreTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, until := New(Options{Now: time.Now}).Handler(), make(chan struct{})
		defer close(until)
		get := func(path string) *http.Request {
			return httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		}
		for range 4 {
			go handler.ServeHTTP(stuckScraper{httptest.NewRecorder(), until}, get("/metrics"))
		}
		synctest.Wait()
		for path, want := range map[string]int{"/metrics": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
			reply := httptest.NewRecorder()
			if handler.ServeHTTP(reply, get(path)); reply.Code != want {
				t.Errorf("%s: got %d", path, reply.Code)
			}
		}
	})
}
