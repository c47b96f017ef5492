package object

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// NamespaceFacts is what a Namespace's name and labels mean for the objects in it.
type NamespaceFacts struct {
	// Selected is whether it matches --namespace-selector.
	Selected bool
	// CoveredBy holds the rules whose namespaces and namespaceSelector match it.
	// SelectedBy holds those whose namespaceSelector does, whatever its name.
	CoveredBy, SelectedBy RuleSet
}

// AsNamespace is zero for any other kind.
func (o *Object) AsNamespace() NamespaceFacts { return o.rare().namespace }

// SameNamespaceFacts reports whether two versions of a Namespace give every object in it the same verdict.
func (o *Object) SameNamespaceFacts(other *Object) bool {
	return o.Marks() == other.Marks() && o.AsNamespace() == other.AsNamespace()
}

func (r *Reader) readNamespace(o *Object, meta metav1.Object) {
	o.Key = NamespaceKey(o.Name)
	o.setRare().namespace = NamespaceFacts{
		Selected:   matches(r.NamespaceSelector, meta),
		CoveredBy:  r.rulesWhere(func(m Match) bool { return m.CoversName(o.Name) && matches(m.NamespaceSelector, meta) }),
		SelectedBy: r.rulesWhere(func(m Match) bool { return matches(m.NamespaceSelector, meta) }),
	}
}

// ReleaseLabel is on the Lease of every gleaner.
// It must not start with gleaner, because such a key on a Lease is a pause.
const ReleaseLabel = "scope.gleaner/release"

// IsPartOfGleaner is true of the Deployment, the Pods and the Lease of any gleaner. It is known only where Namespaces
// can expire.
func (o *Object) IsPartOfGleaner() bool { return o.rare().isGleaner }

// readTiesToNamespaces reads what keeps a Namespace other than a mark. The Links must be complete.
func (r *Reader) readTiesToNamespaces(o *Object, meta metav1.Object) {
	if !r.Kinds.Has(kinds.Namespace) {
		return
	}
	have := meta.GetLabels()
	isOfChart := have["app.kubernetes.io/name"] == "gleaner" || strings.HasPrefix(have["helm.sh/chart"], "gleaner-")
	if have[ReleaseLabel] != "" || (isOfChart && (o.Kind == kinds.Deployment || o.Kind == kinds.Pod)) {
		o.setRare().isGleaner = true
	}
	// What lies outside a Namespace keeps it by a link, even if the garbage collector would delete it with the Namespace.
	// A retained volume is filed under the namespace of its claim, but outlives it.
	outlivesItsNamespace := o.Kind == kinds.PV && !o.NotRetained()
	for _, owner := range o.Owners() {
		if owner.Is(kinds.Namespace) && (owner.Name != o.Namespace || outlivesItsNamespace) {
			o.useElsewhere(kinds.Namespace, owner.Name, owner.Name) // guard: namespace-owns-outside
		}
	}
	for _, l := range o.Links {
		other := o.Target(l).Namespace
		if (l.Relation == UsesElsewhere || l.Relation == Awaits) && (other != o.Namespace || outlivesItsNamespace) {
			o.useElsewhere(kinds.Namespace, other, other) // guard: namespace-used-from-outside
		}
	}
}
