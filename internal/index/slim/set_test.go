package slim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type byTens struct{}

func (byTens) Key(value int) int { return value / 10 }

func TestSetAgreesWithAMapAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, keys := range []int{3, 40, 3000} {
		var set Set[int, int, byTens]
		want := map[int]int{}
		for _, chanceOfPut := range []float64{0.9, 0.5, 0.1, 0.7, 0} {
			for range 30 * keys {
				value := random.IntN(10 * keys)
				if key := value / 10; random.Float64() < chanceOfPut {
					set.Put(value)
					want[key] = value
				} else {
					set.Remove(key)
					delete(want, key)
				}
				if key := random.IntN(keys); set.Get(key) != want[key] || set.Len() != len(want) {
					t.Fatalf("key %d has %d, want %d; there are %d values, want %d", key, set.Get(key), want[key], set.Len(),
						len(want))
				}
			}
			if !slices.Equal(slices.Sorted(set.All()), slices.Sorted(maps.Values(want))) {
				t.Fatalf("with %d keys, All differs from the map", keys)
			}
		}
		if len(set.tags) > minSlots {
			t.Errorf("%d values take %d slots", set.Len(), len(set.tags))
		}
	}
}
