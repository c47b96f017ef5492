package cluster

import (
	"log/slog"
	"net/http"
	"time"

	"gleaner/internal/cluster/clock"
)

// dateReader sets a clock by the Date header that every response has.
type dateReader struct {
	next  http.RoundTripper
	clock *clock.Cluster
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := d.next.RoundTrip(request)
	// An error page may come from a gateway, whose clock is not the API server's.
	if err == nil && response.StatusCode < http.StatusMultipleChoices {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			d.clock.Observe(date, sent, time.Now())
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }

// WarnOfSkew logs a warning if this machine's clock is not the API server's.
func (c *Client) WarnOfSkew(log *slog.Logger) {
	if c.Clock.IsSkewed() {
		log.Warn("this machine's clock differs from the API server's; gleaner goes by the API server's, but check both", "aheadBy", c.Clock.Skew().Round(time.Second).String())
	}
}
