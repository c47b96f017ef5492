// Package kubelet stands in for a kubelet's log endpoint, behind a real API server.
package kubelet

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"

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
}

// Start registers a Node whose logs serve answers.
func Start(
	ctx context.Context, plane *controlplane.ControlPlane, node string, serve func(http.ResponseWriter, Request),
) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, Request{
			Pod: r.PathValue("pod"), Container: r.PathValue("container"), Previous: r.URL.Query().Get("previous") == "true",
			OnlyEnd: r.URL.Query().Has("tailLines"),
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
