package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

func TestIndexAnswersAsAScanWould(t *testing.T) {
	var keys []object.Key
	for _, kind := range kinds.Default() {
		for _, path := range []string{"ax", "ay", "az", "bx"} {
			keys = append(keys, object.Key{Kind: kind, Namespace: path[:1], Name: path[1:]})
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	pick := func() object.Key { return keys[random.IntN(len(keys))] }
	x, model := New(), map[object.Key]*object.Object{}
	expect := func(what string, got []*object.Object, wanted func(*object.Object) bool) {
		t.Helper()
		want := slices.DeleteFunc(slices.Collect(maps.Values(model)), func(o *object.Object) bool { return !wanted(o) })
		if len(got) != len(want) ||
			slices.ContainsFunc(want, func(o *object.Object) bool { return !slices.Contains(got, o) }) {
			t.Fatalf("%s: got %d objects, and not just the %d of a scan", what, len(got), len(want))
		}
	}
	for step := range 2000 {
		key := pick()
		old := model[key]
		if random.IntN(3) == 0 {
			x.Remove(key)
			delete(model, key)
		} else {
			o := object.New(key, types.UID(fmt.Sprint(step)), "")
			for range random.IntN(4) {
				target := pick()
				if l := (object.Link{Relation: object.Uses, Kind: target.Kind, Name: target.Name}); !slices.Contains(o.Links, l) {
					o.Links = append(o.Links, l)
				}
			}
			x.Put(o)
			model[key] = o
			if x.ByUID(key.Kind, key.Namespace, o.UID()) != o {
				t.Fatalf("step %d: an object is not found by its UID", step)
			}
		}
		if x.Get(key) != model[key] || (old != nil && x.ByUID(key.Kind, key.Namespace, old.UID()) != nil) {
			t.Fatalf("step %d: an object outlived its replacement or removal", step)
		}
		expect(fmt.Sprint("step ", step, ", In"), slices.Collect(x.In(key.Namespace)),
			func(o *object.Object) bool { return o.Namespace == key.Namespace })
		for _, target := range keys {
			expect(fmt.Sprint("step ", step, ", Linked"), slices.Collect(x.Linked(target, object.Uses)),
				func(o *object.Object) bool {
					return slices.ContainsFunc(o.Links, func(l object.Link) bool { return o.Target(l) == target })
				})
		}
	}
	for _, key := range keys {
		x.Remove(key)
	}
	if left := slices.Collect(x.Namespaces()); len(left) > 0 {
		t.Errorf("an empty index holds the namespaces %v", left)
	}
}
