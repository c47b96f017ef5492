package cluster

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// IsGone reports whether the API server itself said that an object does not exist.
// A bare 404, as from a load balancer with no route, says nothing about the object.
func IsGone(err error) bool {
	if apierrors.IsUnexpectedServerError(err) { // guard: bare-404
		return false
	}
	return apierrors.IsNotFound(err)
}

// Refused reports whether a failed write is known to have changed nothing.
func Refused(err error) bool {
	code := status(err)
	return (code >= 400 && code < 500 && code != http.StatusRequestTimeout) || utilnet.IsConnectionRefused(err)
}

// Code names a failure for a metric's label.
func Code(err error) string {
	switch code := status(err); {
	case code != 0:
		return strconv.Itoa(code)
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "network"
}

func status(err error) int {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return int(status.Status().Code)
	}
	return 0
}
