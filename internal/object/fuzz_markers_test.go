package object_test

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// A --managed-marker reads back as itself, and is found on a Job that carries it and on no Job that carries nothing.
// A field manager counts whatever its fields look like, unless they are clearly those of the status alone.
func FuzzMarker(f *testing.F) {
	f.Add("helm.sh/hook", "{}")
	f.Add(" Example.com/By = Some One ", "{}")
	f.Add("a==b", "{}")
	f.Add("manager:", "{}")
	f.Add("manager:Terraform", `{"f:spec":{"f:template":{}},"f:status":{}}`)
	f.Add("Manager: a=b", `{"f:status":{}}`)
	f.Add("manager:tool", `{"f:status":`)
	f.Fuzz(func(t *testing.T, text, fields string) {
		marker, err := object.ParseMarker(text)
		if err != nil {
			return
		}
		if again, err := object.ParseMarker(marker.String()); err != nil || again != marker {
			t.Fatalf("%q is %+v, which reads back as %+v, %v", text, marker, again, err)
		}
		reader, job := readerOfAllKinds(), fixture.Job("x")
		reader.Markers = []object.Marker{marker}
		job.Labels = nil
		if found := trimmedBy(t, reader, kinds.Job, fixture.Annotated(job, "-", "")).Marks().Managed; found != "" {
			t.Errorf("%q finds %q on a Job without a marker", text, found)
		}
		switch {
		case marker.Manager != "":
			var written map[string]json.RawMessage
			if json.Unmarshal([]byte(fields), &written) == nil && len(written) == 1 && written["f:status"] != nil {
				return
			}
			job.ManagedFields = []metav1.ManagedFieldsEntry{{
				Manager: marker.Manager + "/v2", Operation: metav1.ManagedFieldsOperationUpdate,
				FieldsV1: metav1.NewFieldsV1(fields),
			}}
		case marker.Key != "":
			_, value, _ := strings.Cut(text, "=")
			fixture.Annotated(job, strings.ToUpper(marker.Key), value)
		default:
			return
		}
		if trimmedBy(t, reader, kinds.Job, job).Marks().Managed == "" {
			t.Errorf("%q is not found on %+v", text, job.ObjectMeta)
		}
	})
}
