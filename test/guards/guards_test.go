package main

import "testing"

// 'make guards' is too slow for every run. This keeps its table from rotting in between.
func TestEveryGuardIsStillInTheCode(t *testing.T) {
	for _, g := range guards {
		if _, _, err := g.without(); err != nil {
			t.Errorf("%s: %v", g.name, err)
		}
	}
}
