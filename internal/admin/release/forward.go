package release

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Dial connects to the leader's loopback through a port-forward. It opens no local port, which the machine's
// other users could reach.
func (r *Release) Dial(ctx context.Context) (net.Conn, error) {
	pod, err := r.leader(ctx)
	if err != nil {
		return nil, err
	}
	port := flagOf(&pod.Spec, "release-port")
	if port == "" || port == "0" {
		return nil, fmt.Errorf("the release %s does not answer --release; upgrade it, with releaseAccess.port set", r.name)
	}
	tunnel, err := r.portForward(pod)
	if err != nil {
		return nil, fmt.Errorf("cannot port-forward to the Pod %s: %w", pod.Name, err)
	}
	// The kubelet waits for a stream for errors before it connects the stream for data.
	var stream httpstream.Stream
	for _, streamType := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = tunnel.CreateStream(headers); err != nil {
			_ = tunnel.Close()
			return nil, fmt.Errorf("cannot port-forward to the Pod %s: %w", pod.Name, err)
		}
		if streamType == corev1.StreamTypeError {
			// The tunnel delivers nothing more while an error waits to be read.
			go func(errors io.Reader) { _, _ = io.Copy(io.Discard, errors) }(stream)
		}
	}
	// A stream has no deadlines, and a pipe has.
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(stream, far)
		_ = tunnel.Close()
	}()
	go func() {
		_, _ = io.Copy(far, stream)
		_ = far.Close()
	}()
	return near, nil
}

// portForward tries WebSockets and then SPDY, as kubectl does.
func (r *Release) portForward(pod *corev1.Pod) (httpstream.Connection, error) {
	url := r.client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(r.config)
	if err != nil {
		return nil, err
	}
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, r.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}
