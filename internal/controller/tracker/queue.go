package tracker

import (
	"cmp"
	"iter"
	"slices"

	"gleaner/internal/object"
	"gleaner/queue"
)

// rescanBatch is how many keys a rescan lets wait in the workqueue at a time. A key in the workqueue takes
// 25 times the memory of one in the backlog, and a deadline that passes should not wait behind 100,000 keys.
const rescanBatch = 256

// evaluationQueue holds the keys to evaluate. The Tracker's lock guards its backlog.
type evaluationQueue struct {
	*queue.Queue[object.Key]
	// backlog holds whole namespaces that wait to be evaluated. The workqueue is never empty while the backlog is not.
	backlog [][]*object.Object
}

func newEvaluationQueue(config Config) *evaluationQueue {
	// Dashboards know this queue's metrics by the name "judge".
	return &evaluationQueue{Queue: queue.New(queue.Options[object.Key]{Now: config.Clock.Now, Name: "judge", Metrics: config.Metrics.Workqueue(), MaxFired: 2 * rescanBatch})}
}

// rescan queues the wanted objects in the order of the store's keys, which makes the store's writes sequential.
func (q *evaluationQueue) rescan(namespace iter.Seq[*object.Object], wanted func(object.Key) bool) {
	var objects []*object.Object
	for o := range namespace {
		if wanted(o.Key) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Name, b.Name))
	})
	if len(objects) > 0 {
		q.backlog = append(q.backlog, objects)
		q.enqueueRescanBatch()
	}
}

func (q *evaluationQueue) enqueueRescanBatch() {
	for len(q.backlog) > 0 && q.Len() < rescanBatch {
		q.Add(q.backlog[0][0].Key)
		q.backlog[0] = q.backlog[0][1:]
		if len(q.backlog[0]) == 0 {
			q.backlog[0], q.backlog = nil, q.backlog[1:]
		}
	}
}
