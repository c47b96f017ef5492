package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// maxRulesCost is how much longer the start may take, and how much more memory gleaner may use, with a hundred rules.
const maxRulesCost = 1.2

// rules starts gleaner with and without rules in turn. Every object is tested against every rule,
// and follows the last one.
func (b *bench) rules(ctx context.Context) error {
	const count = 100
	text := "rules:\n"
	for i := range count - 1 {
		text += fmt.Sprintf("  - {name: team-%d, succeededTTL: 2d, match: "+
			"{namespaces: ['bat*'], namespaceSelector: '!frozen', selector: 'team in (t%d)'}}\n", i, i)
	}
	text += "  - {name: rest, succeededTTL: 3d, maxTTL: 30d}\n"
	config := filepath.Join(b.plane.Dir, "rules.yaml")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return err
	}
	if err := b.populate(ctx, large); err != nil {
		return err
	}
	without, with, mode := costs{}, costs{}, listModes[0]
	for round := range rounds {
		if err := b.measureDaemon(ctx, without, mode, fmt.Sprint("without-", round), large); err != nil {
			return err
		}
		err := b.measureDaemon(ctx, with, mode, fmt.Sprint("with-", round), large, "--config", config, "--dry-run=false")
		if err != nil {
			return err
		}
	}
	for _, what := range []cost{startUp + mode.name, memory + mode.name} {
		ratio := median(with[what]) / median(without[what])
		b.report("With 100 rules: "+string(what), ratio <= maxRulesCost, "%.2fx (%.1f; with none %.1f)", ratio,
			median(with[what]), median(without[what]))
	}
	return nil
}
