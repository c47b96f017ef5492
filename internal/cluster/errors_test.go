package cluster

import (
	"context"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAVerdictOnTheObjectIsADenial(t *testing.T) {
	for _, test := range []struct {
		code    int32
		message string
		denied  bool
	}{
		{422, `jobs.batch "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`, true},
		{403, `admission webhook "a.example.com" denied the request: no`, true},
		{429, `admission webhook "a.example.com" denied the request: no`, true},
		{403, `jobs.batch "a" is forbidden: User "system:serviceaccount:a:b" cannot delete resource "jobs"`, false},
		{500, `Internal error occurred: failed calling webhook "a.example.com": connection refused`, false},
		{429, "Too many requests, please try again later.", false},
		{404, "the server could not find the requested resource", false},
	} {
		status := metav1.Status{Code: test.code, Message: test.message}
		err := fmt.Errorf("wrapped: %w", &apierrors.StatusError{ErrStatus: status})
		if Denied(err) != test.denied {
			t.Errorf("%d %s: denied is %v", test.code, test.message, !test.denied)
		}
	}
	if Denied(context.DeadlineExceeded) {
		t.Error("a timeout is a denial")
	}
}
