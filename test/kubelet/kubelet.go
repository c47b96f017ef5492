// Package kubelet stands in for a kubelet's log endpoint, behind a real API server.
package kubelet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/controlplane"
)

// Request asks for the log of one run of a container.
type Request struct {
	Pod, Container string
	Previous       bool
	// OnlyEnd is set if a few lines at the end are enough.
	OnlyEnd bool
	// Abandoned is closed when the client no longer waits for the answer.
	Abandoned <-chan struct{}

	tailLines  int
	timestamps bool
}

// Log is a container's log file.
type Log struct {
	// Entries each end in a line end, unless the container printed none.
	Entries []string
	// Torn is a last entry that the runtime has written only in part.
	Torn string
}

// Serve answers as a kubelet does. That counts only whole entries for tailLines, and stops when it has sent as many.
func (l Log) Serve(w io.Writer, r Request) {
	entries, first := l.Entries, 0
	if r.OnlyEnd && len(entries) >= r.tailLines {
		first = len(entries) - r.tailLines
	} else if l.Torn != "" {
		entries = append(slices.Clip(entries), l.Torn)
	}
	startsLine := true
	for i, entry := range entries[first:] {
		if r.timestamps && startsLine {
			entry = fmt.Sprintf("2030-01-31T09:00:00.%09dZ %s", first+i, entry)
		}
		_, _ = io.WriteString(w, entry)
		startsLine = strings.HasSuffix(entry, "\n")
	}
}

// Break ends the connection after what has been written, which may be only the status 200.
func Break(w http.ResponseWriter) {
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// Start registers a Node whose logs serve answers.
func Start(
	ctx context.Context, plane *controlplane.ControlPlane, node string, serve func(http.ResponseWriter, Request),
) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		tailLines, _ := strconv.Atoi(query.Get("tailLines"))
		serve(w, Request{
			Pod: r.PathValue("pod"), Container: r.PathValue("container"), Previous: query.Get("previous") == "true",
			OnlyEnd: query.Has("tailLines"), Abandoned: r.Context().Done(),
			tailLines: tailLines, timestamps: query.Get("timestamps") == "true",
		})
	})
	server := httptest.NewTLSServer(mux)
	address := server.Listener.Addr().(*net.TCPAddr)
	_, err = plane.Client.CoreV1().Nodes().
		Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}, Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		}}, metav1.CreateOptions{})
	return server.Close, err
}
