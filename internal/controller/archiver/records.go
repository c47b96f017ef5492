package archiver

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/archive"
)

// podRecords spare an attempt what earlier ones have done. They are held only until the archive is complete, when its
// index takes over. If a restart loses them, logs are read again, but folder.put writes none of them twice.
type podRecords map[types.UID]*podRecord

type podRecord struct {
	// logs are in the order in which the containers ran.
	logs []archive.Log
	// isDone is set if the Pod has finished, and all of it is in the archive.
	isDone bool
	// failedAt is when a Node was last waited for in vain for this Pod.
	failedAt time.Time
}

func (r podRecords) of(pod types.UID) *podRecord {
	if r[pod] == nil {
		r[pod] = &podRecord{}
	}
	return r[pod]
}

// learn takes the Pods that it does not know from an index, which may be nil.
func (r podRecords) learn(index *archive.Index) {
	if index == nil {
		return
	}
	learnt := podRecords{}
	for _, log := range index.Logs {
		record := learnt.of(types.UID(log.PodUID))
		record.logs = append(record.logs, log)
	}
	for pod, record := range learnt {
		if r[pod] == nil {
			r[pod] = record
		}
	}
}

// find returns what is known of a run, or else its argument.
func (r *podRecord) find(run archive.Log) archive.Log {
	isRun := func(log archive.Log) bool { return log.Container == run.Container && log.Run == run.Run }
	if i := slices.IndexFunc(r.logs, isRun); i >= 0 {
		return r.logs[i]
	}
	return run
}
