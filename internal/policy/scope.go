package policy

import (
	"path"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Scope narrows what may be deleted. It never narrows what counts as evidence.
type Scope struct {
	Kinds kinds.Set
	// Namespaces is empty for all.
	Namespaces []string
	// Excluded holds globs, and wins over Namespaces.
	Excluded []string
	// ByNamespaceLabels is whether --namespace-selector is set.
	ByNamespaceLabels bool
}

// SystemNamespaces are left out unless Namespaces names them.
func SystemNamespaces() []string { return []string{"kube-system", "kube-public", "kube-node-lease"} }

// CoversNamespace goes by the name alone.
func (s *Scope) CoversNamespace(name string) bool {
	for _, glob := range s.Excluded {
		// The flag refuses a malformed glob; one that got here would exclude everything.
		if matched, err := path.Match(glob, name); matched || err != nil {
			return false
		}
	}
	if len(s.Namespaces) > 0 {
		return slices.Contains(s.Namespaces, name)
	}
	return !slices.Contains(SystemNamespaces(), name)
}

// Covers reports whether o gets a verdict.
func (s *Scope) Covers(o *object.Object, facts Facts) bool {
	if !s.Kinds.Has(o.Kind) || !o.Selected || !s.CoversNamespace(o.Namespace) {
		return false
	}
	if !s.ByNamespaceLabels {
		return true
	}
	namespace := facts.Get(object.NamespaceKey(o.Namespace))
	return namespace != nil && namespace.Selected
}
