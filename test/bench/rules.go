package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// maxRulesCost is how much longer the start may take, and how much more memory gleaner may use, with a hundred rules.
const maxRulesCost = 1.2

var withRules = listMode{", 100 rules", listModes[0].env}

// sampleWithRules tests every object against every rule. Each follows the last one.
func (s *sized) sampleWithRules(ctx context.Context) error {
	const count = 100
	text := "rules:\n"
	for i := range count - 1 {
		text += fmt.Sprintf("  - {name: team-%d, succeededTTL: 2d, match: "+
			"{namespaces: ['team-*'], namespaceSelector: '!frozen', selector: 'team in (t%d)'}}\n", i, i)
	}
	text += "  - {name: rest, succeededTTL: 3d, maxTTL: 30d}\n"
	config := filepath.Join(s.plane.Dir, "rules.yaml")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return err
	}
	own := costs{}
	err := s.measureDaemon(ctx, own, withRules, s.objects, "--config", config, "--dry-run=false")
	for _, what := range []cost{startUp + withRules.name, memory + withRules.name} {
		s.costs[what] = append(s.costs[what], own[what]...)
	}
	return err
}

func (b *bench) reportRules(s *sized) {
	for _, what := range []cost{startUp, memory} {
		with, without := s.median(what+withRules.name), s.median(what+listModes[0].name)
		b.report(string(what+withRules.name), with/without <= maxRulesCost, "%.2fx (%.1f; with none %.1f)",
			with/without, with, without)
	}
}
