package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhatWentWithADeletionOutlivesARestart(t *testing.T) {
	f := newFixture(t)
	job := Deletion{Record: record("job", 1), At: epoch, Pods: new(3), Labels: map[string]string{"team": "ml"}}
	job.Exit = &Exit{Pod: "one", PodReason: "Evicted", Container: "main", ExitCode: 137, Reason: "OOMKilled"}
	claim := Deletion{Record: record("persistentvolumeclaim", 2), At: epoch, Pods: new(0), Labels: map[string]string{}}
	claim.ClaimBytes, claim.FreedBytes = 5, 5
	olderPod, intent := Deletion{Record: record(kindPod, 3), At: epoch}, job
	intent.Cascade = []Deletion{claim}
	for _, d := range []Deletion{intent, olderPod} {
		f.Begin(d)
		f.Complete(d)
	}
	before := f.RecentDeletions()
	f.restart()
	if want := (Removed{Objects: 3, Pods: 4, FreedBytes: 5}); before != want || f.RecentDeletions() != want {
		t.Errorf("the last hour has %+v, and after a restart %+v", before, f.RecentDeletions())
	}
	// Labels that are not known must stay apart from no labels, and so must Pods that were not counted from none.
	for _, want := range []Deletion{job, claim, olderPod} {
		got, err := f.LastDeletion(want.Ref)
		f.must(err)
		if diff := cmp.Diff(&want, got); diff != "" {
			t.Error(diff)
		}
	}
}
