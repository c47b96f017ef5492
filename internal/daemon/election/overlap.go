package election

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// If two releases work in one namespace, each deletes what only the other's rules keep. So a leader
// writes its scope on its Lease, and labels that object.ReleaseLabel.
const scopeAnnotation = "scope.gleaner/namespaces"

// Release is where one gleaner works.
type Release struct {
	// Lease is NAMESPACE/NAME. It is empty for a gleaner that runs without one.
	Lease string `json:"-"`
	// Namespaces is empty for all.
	Namespaces []string `json:"namespaces,omitempty"`
	Excluded   []string `json:"excluded,omitempty"`
	// BySelector is whether labels narrow the namespaces further.
	BySelector bool `json:"bySelector,omitempty"`
	DryRun     bool `json:"dryRun,omitempty"`
}

// NewRelease describes a gleaner with the given scope.
func NewRelease(s policy.Scope, dryRun bool) Release {
	return Release{Namespaces: s.Namespaces, Excluded: s.Excluded, BySelector: s.ByNamespaceLabels, DryRun: dryRun}
}

func (r Release) publish(lease *metav1.ObjectMeta) {
	// A struct of strings and booleans always has an encoding.
	scope, _ := json.Marshal(r)
	metav1.SetMetaDataLabel(lease, object.ReleaseLabel, "true")
	metav1.SetMetaDataAnnotation(lease, scopeAnnotation, string(scope))
}

// Releases returns the releases that have a leader now. It looks in the whole cluster or, if
// it may not, in the given namespaces. It passes over any error, because the answer is only for a warning.
func Releases(ctx context.Context, client kubernetes.Interface, now time.Time, namespaces ...string) (all []Release) {
	const timeout, maxNamespaces, staleAfter = 3 * time.Second, 10, 5 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, namespace := range union([]string{""}, namespaces[:min(len(namespaces), maxNamespaces)]) {
		ofGleaners := metav1.ListOptions{LabelSelector: object.ReleaseLabel}
		leases, err := client.CoordinationV1().Leases(namespace).List(ctx, ofGleaners)
		if err != nil {
			continue
		}
		for _, lease := range leases.Items {
			r, spec := Release{Lease: lease.Namespace + "/" + lease.Name}, lease.Spec
			isHeld := holder(&lease) != "" && spec.RenewTime != nil && now.Sub(spec.RenewTime.Time) < staleAfter
			if isHeld && json.Unmarshal([]byte(lease.Annotations[scopeAnnotation]), &r) == nil {
				all = append(all, r)
			}
		}
		if namespace == "" {
			break
		}
	}
	return all
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (r Release) covers(namespace string) bool {
	return (&policy.Scope{Namespaces: r.Namespaces, Excluded: r.Excluded}).CoversNamespace(namespace)
}

// Overlaps describes those of the other releases that work in some of r's namespaces.
func (r Release) Overlaps(others []Release) (descriptions []string) {
	const maxNamed = 5
	for _, other := range others {
		shared := slices.DeleteFunc(union(r.Namespaces, other.Namespaces), func(name string) bool {
			return !r.covers(name) || !other.covers(name)
		})
		where := "the namespaces " + strings.Join(shared[:min(len(shared), maxNamed)], ", ")
		switch {
		case other.Lease == r.Lease:
			continue
		case len(r.Namespaces)+len(other.Namespaces) == 0:
			where = "every namespace that neither excludes"
		case len(shared) == 0:
			continue
		case len(shared) > maxNamed:
			where += fmt.Sprintf(" and %d more", len(shared)-maxNamed)
		}
		verb := "also works"
		if r.BySelector || other.BySelector {
			verb = "may also work"
		}
		if other.DryRun {
			verb += ", as a dry run,"
		}
		descriptions = append(descriptions, fmt.Sprintf("the release with the Lease %s %s in %s", other.Lease, verb, where))
	}
	return descriptions
}

// OverlapWarning is what the log and the commands say of an overlap.
const OverlapWarning = "two gleaners overlap, so one can delete what only the other's rules keep; " +
	"give them separate namespaces"
