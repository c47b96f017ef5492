package object_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	f "gleaner/test/fixture"
)

// textSize adds up the strings that an Object holds.
func textSize(o *object.Object) int {
	manifest, _ := o.Manifest()
	return len(fmt.Sprint(o.Key, o.Links, o.Selector(), o.Owners(), o.Marks(), o.Volume())) + len(manifest)
}

func TestTrimmedObjectIsSmallWhateverTheObjectHolds(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	job, service, binding, claim := f.Job("x"), f.Service("x"), f.RoleBinding("x", long, "a"), f.Claim("x")
	job.Spec.Template.Spec.Subdomain, claim.Spec.VolumeName = long, long
	for i := range 5000 {
		name := fmt.Sprint("name-", i)
		job.Spec.Template.Spec.Volumes = append(job.Spec.Template.Spec.Volumes, f.Mounting(name)...)
		job.OwnerReferences = append(job.OwnerReferences,
			metav1.OwnerReference{APIVersion: long + "/v1", Kind: long, Name: long})
		service.Spec.Selector[name] = name
		binding.Subjects = append(binding.Subjects, f.RoleBinding("", "", name).Subjects...)
	}
	for kind, raw := range map[*kinds.Kind]f.Object{kinds.Job: job, kinds.Service: service, kinds.RoleBinding: binding,
		kinds.PVC: claim, kinds.PV: f.Volume("x", long, long)} {
		o, err := (&object.Reader{Features: kinds.Features{Kinds: kinds.Builtin()}}).Read(kind,
			f.Annotated(raw, "gleaner/note", long))
		if err != nil {
			t.Fatal(err)
		}
		if size := textSize(o); size > 10_000 {
			t.Errorf("a %s holds %d bytes", kind.Kind, size)
		}
	}
}

// A namespace becomes the value of a metric's label, and Prometheus's client panics on one that is not UTF-8.
func TestVolumeWhoseClaimRefIsNoNameBelongsToNoNamespace(t *testing.T) {
	o, err := (&object.Reader{}).Read(kinds.PV, f.Of("gone", f.Volume("x", "\xff", "claim")))
	if err != nil || o.Namespace != "" || len(o.Links) > 0 {
		t.Errorf("got %+v, %v", o, err)
	}
}
