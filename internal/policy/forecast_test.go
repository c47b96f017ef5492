package policy_test

import (
	"fmt"
	"testing"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

func TestForecastEvaluatesEachOfManyOwnersOnce(t *testing.T) {
	const layers, width = 6, 6
	facts, reader := index.New(), &object.Reader{}
	put := func(kind *kinds.Kind, raw f.Object) *object.Object {
		o, err := reader.Read(kind, f.In("batch", raw))
		if err != nil {
			t.Fatal(err)
		}
		facts.Put(o)
		return o
	}
	owners := given(due())
	job, last := put(kinds.Job, owners[0]), (*object.Object)(nil)
	for layer := range layers {
		var next []f.Object
		for i := range width {
			service := f.Service(fmt.Sprint("s-", layer, "-", i))
			for _, owner := range owners {
				f.Owned(service, owner)
			}
			next, last = append(next, service), put(kinds.Service, service)
		}
		owners = next
	}
	evaluations := 0
	forecast := policy.Forecast{Facts: facts, Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
		evaluations++
		return policy.Verdict{Action: map[bool]policy.Action{true: policy.Delete, false: policy.Keep}[o == job]}, policy.Memory{}
	}}
	if fate := forecast.Follow(last); fate.Follows == nil || len(fate.RestsOn) != 1 || evaluations > layers*width {
		t.Errorf("%d evaluations gave %+v", evaluations, fate)
	}
}
