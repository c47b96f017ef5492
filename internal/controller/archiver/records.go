package archiver

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/archive"
)

// podRecords spare an attempt the reading of what earlier ones have noted in the archive.
type podRecords map[types.UID]*podRecord

type podRecord struct {
	archive.PodIndex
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
		record.Name, record.UID, record.Logs = log.Pod, log.PodUID, append(record.Logs, log)
	}
	for _, pod := range index.Pods {
		learnt.of(types.UID(pod.UID)).Pod = pod
	}
	for pod, record := range learnt {
		if r[pod] == nil {
			r[pod] = record
		}
	}
}

func isSameRun(a archive.Log) func(archive.Log) bool {
	return func(b archive.Log) bool { return a.Container == b.Container && a.Run == b.Run }
}

// find returns what is known of a run, or else its argument.
func (r *podRecord) find(run archive.Log) archive.Log {
	if i := slices.IndexFunc(r.Logs, isSameRun(run)); i >= 0 {
		return r.Logs[i]
	}
	return run
}

// take merges in the runs that the kubelet knows now, which give the order of the containers.
// It leaves out a run that could not be read, and keeps the saved runs that the kubelet has forgotten.
func (r *podRecord) take(current []archive.Log) {
	isUnread := func(log archive.Log) bool { return log.File == "" && log.Note == "" }
	logs := slices.DeleteFunc(slices.Clone(current), isUnread)
	for _, log := range r.Logs {
		if !slices.ContainsFunc(logs, isSameRun(log)) {
			logs = append(logs, log)
		}
	}
	position := func(log archive.Log) int {
		return slices.IndexFunc(current, func(other archive.Log) bool { return other.Container == log.Container })
	}
	slices.SortStableFunc(logs, func(a, b archive.Log) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a.Run, b.Run))
	})
	r.Logs = logs
}
