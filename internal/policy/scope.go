package policy

import (
	"slices"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Scope narrows what may be deleted. An object that is out of scope still keeps the objects that depend on it.
type Scope struct {
	Kinds kinds.Set
	// Namespaces is empty for all.
	Namespaces []string
	// NamedNamespaces holds all of --namespace, even those that Excluded has taken out of Namespaces.
	NamedNamespaces []string
	// Excluded holds globs, and wins over Namespaces.
	Excluded []string
	// ByNamespaceLabels is whether --namespace-selector is set.
	ByNamespaceLabels bool
}

// systemNamespaces are left out unless Namespaces names them.
var systemNamespaces = []string{"kube-system", "kube-public", "kube-node-lease"}

// CoversNamespace reports whether the name is in scope. It does not consider --namespace-selector.
func (s *Scope) CoversNamespace(name string) bool {
	for _, glob := range s.Excluded {
		if object.GlobMatches(glob, name) {
			return false
		}
	}
	if len(s.Namespaces) > 0 {
		return slices.Contains(s.Namespaces, name)
	}
	return !slices.Contains(systemNamespaces, name)
}

// Excludes says why an object gets no verdict, or is empty if it gets one. o is nil if it is not cached.
func (r *Policy) Excludes(key object.Key, o *object.Object, facts *index.Index) string {
	if o != nil && r.podTTLWorkload(o, facts) != nil {
		return ""
	}
	why := r.excludes(key, o, facts)
	if why != "" && key.Kind == kinds.Pod && !r.Kinds.Has(kinds.Pod) && r.Anywhere(hasPodTTL) {
		return "--pod-ttl applies only to a finished Pod of a workload that is in scope and has a podTTL, " +
			"and not if --selector rules out a label of the Pod or of an object above it"
	}
	return why
}

func (s *Scope) excludes(key object.Key, o *object.Object, facts *index.Index) string {
	if o != nil {
		key = o.Key
	}
	namespace := facts.Get(object.NamespaceKey(key.Namespace))
	switch {
	case !s.Kinds.Has(key.Kind):
		return "its kind is not in --kinds"
	case !s.CoversNamespace(key.Namespace):
		return "its namespace is one of Kubernetes' own, or left out by --namespace or --exclude-namespace"
	case (o == nil || o.OnlyEvidence) && key.Kind.Category == kinds.CompanionCategory:
		return "it has no label that ties it to a Job or another parent, and nothing makes it expire"
	case o != nil && o.OnlyEvidence:
		return "it has not finished"
	case o == nil:
		return "the cache has not seen it yet"
	case !o.Selected:
		return "it does not match --selector"
	case s.ByNamespaceLabels && (namespace == nil || !namespace.AsNamespace().Selected):
		return "its namespace does not match --namespace-selector"
	case namespace == nil && !key.Kind.ClusterScoped:
		// Only a PV outlives its namespace. Any other object's Namespace exists, and may have marks that gleaner has
		// not seen.
		return "its Namespace has not been read yet"
	}
	return ""
}
