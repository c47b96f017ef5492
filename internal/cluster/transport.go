package cluster

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clientmetrics "k8s.io/client-go/tools/metrics"

	"gleaner/internal/cluster/clock"
)

// streamWindow is how far the API server may send ahead on one request.
// With Go's default of 4 MiB, the lists of all kinds together would buffer more than a small cluster's objects take.
const streamWindow = 512 << 10

func limitWindow(config *rest.Config) {
	// client-go shares one transport among the clients that have no dialer of their own.
	config.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	config.Wrap(func(outer http.RoundTripper) http.RoundTripper {
		for inner := outer; inner != nil; {
			switch transport := inner.(type) {
			case *http.Transport:
				transport.HTTP2, inner = &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow}, nil
			case utilnet.RoundTripperWrapper:
				inner = transport.WrappedRoundTripper()
			default:
				inner = nil
			}
		}
		return outer
	})
}

// stream sends a GET. Request.Stream records no latency, so this records the time until the reply begins.
// Nor does it heed the request's time-out, so ctx must have a deadline.
func stream(ctx context.Context, request *rest.Request) (io.ReadCloser, error) {
	sent := time.Now()
	reply, err := request.Stream(ctx)
	clientmetrics.RequestLatency.Observe(ctx, http.MethodGet, *request.URL(), time.Since(sent))
	return reply, err
}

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
		log.Warn("this machine's clock differs from the API server's; gleaner goes by the API server's, but check both",
			"aheadBy", c.Clock.Skew().Round(time.Second).String())
	}
}
