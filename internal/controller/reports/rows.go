package reports

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// maxRows is the length of each of the report's two lists.
const maxRows = 20

// row is one object in a list. It has nothing of the verdict's message, which can name objects in other namespaces.
type row struct {
	// at is in Unix seconds.
	at           int64
	kind, reason unique.Handle[string]
	name         string
	// failure says why the workload had failed.
	failure string
	// takesClaims is known only for what has yet to go.
	archived, takesClaims bool
}

func newRow(r store.Record, at time.Time) row {
	kind := report.KubectlKind(r.Kind, r.APIVersion, r.APIKind)
	return row{at: at.Unix(), kind: unique.Make(kind), reason: unique.Make(r.Reason), name: r.Name}
}

// belongsToTenant is false for a volume. The store has it under its claim's namespace, but it is the cluster's.
func belongsToTenant(r store.Record) bool { return r.Namespace != "" && r.Kind != kinds.PV.Name }

func byName(a, b row) int {
	return cmp.Or(cmp.Compare(a.kind.Value(), b.kind.Value()), cmp.Compare(a.name, b.name))
}

func soonestFirst(a, b row) int { return cmp.Or(cmp.Compare(a.at, b.at), byName(a, b)) }

func latestFirst(a, b row) int { return cmp.Or(cmp.Compare(b.at, a.at), byName(a, b)) }

// insert keeps the first maxRows of some sorted rows, and reports whether r has newly become one of them.
func insert(rows []row, r row, order func(a, b row) int) (_ []row, isNew bool) {
	i, isThere := slices.BinarySearchFunc(rows, r, order)
	if isThere || i >= maxRows {
		return rows, false
	}
	return slices.Insert(rows[:min(len(rows), maxRows-1)], i, r), true
}

// next is what goes next in one namespace.
type next struct {
	rows  []row
	total int
	// namespaceAt is when the whole namespace goes, or zero. No length of the list may hide that.
	namespaceAt time.Time
}

func readNext(db *store.Store, namespace string) (n next, err error) {
	err = db.EachPendingIn(namespace, func(r store.Record) {
		if !belongsToTenant(r) {
			return
		}
		if r.Kind == kinds.Namespace.Name {
			n.namespaceAt = r.DeleteAt
		}
		// The report shows minutes, and a deadline that moves within one must not change the order.
		n.rows, _ = insert(n.rows, newRow(r, r.DeleteAt.Truncate(time.Minute)), soonestFirst)
		n.total++
	})
	return n, err
}

// flagClaims marks the rows whose objects would take a claim along.
func (n next) flagClaims(facts *index.Index, deletable kinds.Set, namespace string) {
	never := func(*object.Object) bool { return false }
	isClaim := func(o *object.Object) bool { return o.Kind == kinds.PVC }
	// A Namespace has a warning of its own.
	for _, kind := range deletable.Without(kinds.Namespace) {
		name := kubectlKind(kind)
		for i, r := range n.rows {
			if r.kind.Value() != name {
				continue
			}
			if o := facts.Get(object.Key{Kind: kind, Namespace: namespace, Name: r.name}); o != nil {
				members := facts.Cascade(o, index.Outlook{Gone: never, Stays: never}).Members
				n.rows[i].takesClaims = slices.ContainsFunc(members, isClaim)
			}
		}
	}
}

func kubectlKind(k *kinds.Kind) string { return report.KubectlKind(k.Name, k.APIVersion(), k.Kind) }
