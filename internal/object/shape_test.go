package object

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
	"gleaner/test/fixture"
)

func TestServicesShareAShapeButKeepTheirOwnNames(t *testing.T) {
	reader := &Reader{Features: kinds.Features{Kinds: kinds.Default()}}
	read := func(name, job string) *Object {
		service := fixture.Annotated(fixture.Selecting(name, "job-name", job), "note", "of "+name+job)
		o, err := reader.Read(kinds.Service, service)
		if err != nil {
			t.Fatal(err)
		}
		var cached corev1.Service
		manifest, err := o.Manifest()
		if err != nil || json.Unmarshal(manifest, &cached) != nil {
			t.Fatalf("%s: %s, %v", name, manifest, err)
		}
		if diff := cmp.Diff(service.Spec, cached.Spec) + cmp.Diff(service.Annotations, cached.Annotations) +
			cmp.Diff([]Label{{"job-name", job}}, o.Selector()); diff != "" {
			t.Errorf("the Service %s of the Job %s: %s", name, job, diff)
		}
		return o
	}
	// These names are parts of each other, of the selector's key and of "None".
	names := []string{"a", "aa", "ab", "job", "name", "e", "n", "job-name"}
	for _, name := range names {
		for _, job := range names {
			read(name, job)
		}
	}
	if read("web-1", "train-1").shape != read("web-2", "train-2").shape {
		t.Error("two Services of one launcher have a shape each")
	}
}
