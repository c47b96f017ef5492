package index_test

import (
	"testing"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

func TestWorkloadIsRegroupedOnceItsNamespaceIsKnown(t *testing.T) {
	x := index.New()
	x.MayGoWithOwner = func(_, _ *object.Object) bool { return false }
	x.Grouper = func(_, namespace *object.Object) (index.GroupID, bool) {
		return index.GroupID{Rule: map[bool]string{true: "ml"}[namespace != nil], Name: "pipeline"}, true
	}
	job := &object.Object{Key: object.Key{Kind: kinds.Job, Namespace: "batch", Name: "x"},
		Finish: &object.Finish{At: time.Now(), Group: &object.Group{}}}
	x.Put(job)
	x.Put(&object.Object{Key: object.NamespaceKey("batch")})
	if last := x.LastOfGroup(job, 1); len(last) != 1 {
		t.Errorf("the last Jobs of its group are %v", last)
	}
}
