package cluster

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"gleaner/internal/object"
)

// IsGone reports whether the API server itself said that this very object does not exist. Any other 404, as from a load
// balancer with no route or from a webhook that denies a request, says nothing about the object.
func IsGone(err error, key object.Key) bool {
	return apierrors.IsNotFound(err) && namesObject(err, key.Kind.GVR().GroupResource(), key.Name)
}

func namesObject(notFound error, resource schema.GroupResource, name string) bool {
	return notFound.Error() == apierrors.NewNotFound(resource, name).Error() // guard: bare-404
}

// admissionFailure matches how the API server starts its message when a webhook denies a request, or cannot be called.
var admissionFailure = regexp.MustCompile(
	`^(admission webhook "[^"]*" denied the request|Internal error occurred: failed calling webhook ")`)

// Refused reports whether a failed write is known to have changed nothing.
func Refused(err error) bool {
	code := status(err)
	// Admission comes before storage, so the status code of a webhook's failure does not matter.
	return (code >= 400 && code < 500 && code != http.StatusRequestTimeout) ||
		(code != 0 && admissionFailure.MatchString(err.Error())) || utilnet.IsConnectionRefused(err)
}

var (
	webhookDenial = regexp.MustCompile(`admission webhook "[^"]*" denied the request`)
	// missingPermission matches how the API server words every authorizer's refusal.
	missingPermission = regexp.MustCompile(`is forbidden: User "[^"]*" cannot \w+ resource `)
)

// Denied reports whether a write was turned down for what its object is, as by an admission policy.
// A missing permission, or a webhook that is down, would turn down the next object too.
func Denied(err error) bool {
	switch status(err) {
	case 0:
		return false
	case http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity:
		return !missingPermission.MatchString(err.Error())
	default:
		return webhookDenial.MatchString(err.Error())
	}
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
