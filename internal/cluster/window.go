package cluster

import (
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// streamWindow is how far the API server may send ahead on one request. With Go's default of 4 MiB, the lists of all kinds together would buffer more than a small cluster's objects take.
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
