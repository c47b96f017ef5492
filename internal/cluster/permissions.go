package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// Missing asks the API server which of the permissions gleaner lacks. Where the authorizer can list
// its rules, as RBAC can, that takes one review for each namespace.
func (c *Client) Missing(ctx context.Context, permissions []Permission) ([]Permission, error) {
	var namespaces []string
	for _, p := range permissions {
		if p.Namespace != "" && !slices.Contains(namespaces, p.Namespace) {
			namespaces = append(namespaces, p.Namespace)
		}
	}
	rules, err := askEach(ctx, namespaces, c.rulesIn)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(permissions), func(p Permission) bool {
		return slices.ContainsFunc(rules[p.Namespace].ResourceRules, p.isGrantedBy)
	})
	// A permission that no rule grants may still be allowed, unless the rules are complete.
	// It is asked about for the whole cluster first, because one such answer can settle all namespaces.
	asked := map[Permission]bool{}
	for _, question := range []func(Permission) Permission{Permission.everywhere, Permission.here} {
		var questions []Permission
		for _, p := range missing {
			r, q := rules[p.Namespace], question(p)
			if (p.Namespace == "" || r.Incomplete || r.EvaluationError != "") && !asked[q] {
				asked[q], questions = true, append(questions, q)
			}
		}
		allowed, err := askEach(ctx, questions, c.isAllowed)
		if err != nil {
			return nil, err
		}
		missing = slices.DeleteFunc(missing, func(p Permission) bool { return allowed[question(p)] })
	}
	return missing, nil
}

func (p Permission) here() Permission { return p }

func (p Permission) everywhere() Permission {
	if p.Namespace == "" {
		return p
	}
	return Permission{Verb: p.Verb, Resource: p.Resource}
}

func (p Permission) isGrantedBy(rule authorizationv1.ResourceRule) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	_, subresource, isSubresource := strings.Cut(p.Resource.Resource, "/")
	return has(rule.Verbs, p.Verb) && has(rule.APIGroups, p.Resource.Group) &&
		(has(rule.Resources, p.Resource.Resource) || (isSubresource && slices.Contains(rule.Resources, "*/"+subresource))) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, p.Name))
}

// askEach asks a few questions at a time, and stops at the first error.
func askEach[Q comparable, A any](
	ctx context.Context, questions []Q, ask func(context.Context, Q) (A, error),
) (map[Q]A, error) {
	var mu sync.Mutex
	answers := map[Q]A{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, question := range questions {
		note := func() error {
			answer, err := ask(ctx, question)
			mu.Lock()
			defer mu.Unlock()
			answers[question] = answer
			return err
		}
		// The first goes alone.
		// The API server closes a connection with bad credentials, and so would hide that cause from the others.
		if i > 0 {
			group.Go(note)
		} else if err := note(); err != nil {
			return nil, err
		}
	}
	return answers, group.Wait()
}

// rulesIn returns what gleaner may do in a namespace. Where that kind of review is refused, the rules are incomplete.
func (c *Client) rulesIn(ctx context.Context, namespace string) (authorizationv1.SubjectRulesReviewStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	review, err := c.Clientset.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx,
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}},
		metav1.CreateOptions{})
	switch {
	case err == nil:
		return review.Status, nil
	case status(err) != 0 && !apierrors.IsUnauthorized(err) && !apierrors.IsTooManyRequests(err):
		return authorizationv1.SubjectRulesReviewStatus{Incomplete: true}, nil
	}
	return authorizationv1.SubjectRulesReviewStatus{}, err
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
