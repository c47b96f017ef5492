package cluster

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Permission is one RBAC verb on one resource.
type Permission struct {
	Verb     string
	Resource schema.GroupResource
	// Namespace is empty for all namespaces, and Name for all objects.
	Namespace, Name string
}

func (p Permission) String() string {
	text := p.Verb + " " + p.Resource.String()
	if p.Name != "" {
		text += fmt.Sprintf(" %q", p.Name)
	}
	if p.Namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in namespace " + p.Namespace
}

// Missing asks the API server which of the permissions gleaner lacks.
func (c *Client) Missing(ctx context.Context, permissions []Permission) ([]Permission, error) {
	allowed := make([]bool, len(permissions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, permission := range permissions {
		ask := func() (err error) {
			allowed[i], err = c.isAllowed(ctx, permission)
			return err
		}
		// The first goes alone.
		// The API server closes a connection with bad credentials, and so would hide that cause from the others.
		if i > 0 {
			group.Go(ask)
		} else if err := ask(); err != nil {
			return nil, err
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var missing []Permission
	for i, permission := range permissions {
		if !allowed[i] {
			missing = append(missing, permission)
		}
	}
	return missing, nil
}

func (c *Client) isAllowed(ctx context.Context, permission Permission) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource, subresource, _ := strings.Cut(permission.Resource.Resource, "/")
	reviews := c.Clientset.AuthorizationV1().SelfSubjectAccessReviews()
	review, err := reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: permission.Verb, Group: permission.Resource.Group, Resource: resource, Subresource: subresource,
			Namespace: permission.Namespace, Name: permission.Name,
		}},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// Starting reports whether the API server says that it is not ready. Until it has
// loaded its roles and ServiceAccounts, it denies what it will soon allow.
func (c *Client) Starting(ctx context.Context) bool {
	err := c.Clientset.CoreV1().RESTClient().Get().AbsPath("/readyz").Timeout(RequestTimeout).Do(ctx).Error()
	return status(err) >= http.StatusInternalServerError
}
