package cluster

import (
	"context"
	"fmt"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"golang.org/x/sync/errgroup"
)

// Right is one permission.
type Right struct {
	Verb     string
	Resource schema.GroupResource
	// Namespace is empty for all namespaces, and Name for all objects.
	Namespace, Name string
}

func (r Right) String() string {
	text := r.Verb + " " + r.Resource.String()
	if r.Name != "" {
		text += fmt.Sprintf(" %q", r.Name)
	}
	if r.Namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in namespace " + r.Namespace
}

// Missing asks the API server which of the rights gleaner lacks.
func (c *Client) Missing(ctx context.Context, rights []Right) ([]Right, error) {
	allowed := make([]bool, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, right := range rights {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
			defer cancel()
			review, err := c.Clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: right.Verb, Group: right.Resource.Group, Resource: right.Resource.Resource, Namespace: right.Namespace, Name: right.Name,
				}},
			}, metav1.CreateOptions{})
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var missing []Right
	for i, right := range rights {
		if !allowed[i] {
			missing = append(missing, right)
		}
	}
	return missing, nil
}

// Starting reports whether the API server says that it is not ready. Until it has
// loaded its roles and ServiceAccounts, it denies what it will soon allow.
func (c *Client) Starting(ctx context.Context) bool {
	err := c.Clientset.CoreV1().RESTClient().Get().AbsPath("/readyz").Timeout(RequestTimeout).Do(ctx).Error()
	return status(err) >= http.StatusInternalServerError
}
