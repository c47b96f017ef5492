package reports

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"gleaner/internal/kinds"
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
	// failure is what the workload's own status gave as the cause.
	failure  string
	archived bool
}

func newRow(r store.Record, at time.Time) row {
	return row{at: at.Unix(), kind: unique.Make(r.Kind), reason: unique.Make(r.Reason), name: r.Name}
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
