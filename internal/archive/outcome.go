package archive

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// UnknownOutcome is never stored. A list gives it if neither the index nor the manifest tells how a workload ended.
const UnknownOutcome Outcome = "unknown"

// outcomeIn reads a manifest as the daemon reads a live workload. versions are those of its kind, and may be none.
func outcomeIn(manifest []byte, versions kinds.Set) (_ Outcome, finishedAt time.Time, _ error) {
	generic := &unstructured.Unstructured{}
	if err := generic.UnmarshalJSON(manifest); err != nil {
		return UnknownOutcome, time.Time{}, fmt.Errorf("%w: %.200s", errDamaged, err.Error())
	}
	i := slices.IndexFunc(versions, func(k *kinds.Kind) bool {
		return k.IsWorkload() && k.APIVersion() == generic.GetAPIVersion() && k.Kind == generic.GetKind()
	})
	if i < 0 {
		return UnknownOutcome, time.Time{}, nil
	}
	kind := versions[i]
	var raw runtime.Object = generic
	var err error
	switch kind {
	case kinds.Job:
		raw = &batchv1.Job{}
		err = json.Unmarshal(manifest, raw)
	case kinds.Pod:
		raw = &corev1.Pod{}
		err = json.Unmarshal(manifest, raw)
	}
	if err != nil {
		return UnknownOutcome, time.Time{}, fmt.Errorf("%w: %w", errDamaged, err)
	}
	reader := object.Reader{Features: kinds.Features{Kinds: kinds.Set{kind}}}
	switch o, err := reader.Read(kind, raw); {
	case err != nil || o.ExpressionError() != "":
		return UnknownOutcome, time.Time{}, err
	case o.Finish == nil:
		return Unfinished, time.Time{}, nil
	case o.Finish.Failed:
		return Failed, o.Finish.At, nil
	default:
		return Succeeded, o.Finish.At, nil
	}
}
