package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
)

// Event is a Kubernetes Event on one object.
type Event struct {
	object.Key
	UID             string
	Warning         bool
	Reason, Message string
}

// Emit creates an Event. The Event's name is a hash of its content, so that a restart does not repeat an Event that is still there.
func (c *Client) Emit(ctx context.Context, e Event) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	now, sum := metav1.Now(), sha256.Sum256([]byte(e.UID+e.Message))
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("gleaner.%x", sum[:12])},
		InvolvedObject: corev1.ObjectReference{APIVersion: e.Kind.APIVersion(), Kind: e.Kind.Kind, Namespace: e.Namespace, Name: e.Name, UID: types.UID(e.UID)},
		Type:           corev1.EventTypeNormal, Reason: e.Reason, Message: e.Message,
		Source: corev1.EventSource{Component: "gleaner"}, ReportingController: "gleaner",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if _, err := c.Clientset.CoreV1().Events(e.Namespace).Create(ctx, event, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
