package cluster

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	clientmetrics "k8s.io/client-go/tools/metrics"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

type neverAnswers struct{}

func (neverAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

type latencies []time.Duration

func (l *latencies) Observe(_ context.Context, _ string, _ url.URL, latency time.Duration) {
	*l = append(*l, latency)
}

func TestManifestThatIsNeverSentTimesOutAndIsMeasured(t *testing.T) {
	observed, before := &latencies{}, clientmetrics.RequestLatency
	clientmetrics.RequestLatency = observed
	t.Cleanup(func() { clientmetrics.RequestLatency = before })
	synctest.Test(t, func(t *testing.T) {
		neverAnswer := func(http.RoundTripper) http.RoundTripper { return neverAnswers{} }
		c, err := New(&rest.Config{Host: "http://server.invalid", WrapTransport: neverAnswer}, nil)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = c.Whole(ctx, object.Key{Kind: kinds.Job, Namespace: "batch", Name: "train"})
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			t.Errorf("the request has no time-out of its own: %v", err)
		}
		if len(*observed) != 1 || (*observed)[0] < RequestTimeout {
			t.Errorf("the latencies are %v", *observed)
		}
	})
}
