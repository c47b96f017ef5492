package plan

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"gleaner/internal/config"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// ruleCounts counts objects by the name of their rule. lost counts those that follow the rule only in the old
// configuration.
type ruleCounts struct{ before, after, lost map[string]int }

func (c ruleCounts) add(before, after string) {
	c.before[before]++
	c.after[after]++
	if before != after {
		c.lost[before]++
	}
}

func ruleNamed(p *policy.Policy, name string) *policy.Rule {
	if i := slices.IndexFunc(p.Named, func(rule *policy.Rule) bool { return rule.Rule == name }); i >= 0 {
		return p.Named[i]
	}
	return nil
}

// ruleNames returns the names of the proposed rules, and then of those that have been removed.
func ruleNames(old, proposed *policy.Policy) (names []string) {
	for _, rule := range slices.Concat(proposed.Named, old.Named) {
		if !slices.Contains(names, rule.Rule) {
			names = append(names, rule.Rule)
		}
	}
	return names
}

// ruleRisks returns the rules that match nothing or no longer apply, those that keep first.
func ruleRisks(old *policy.Policy, after *Snapshot, counts ruleCounts) []report.RuleRisk {
	var keeping, others []report.RuleRisk
	idle := after.policy.IdleRules(after.objects)
	for _, name := range ruleNames(old, after.policy) {
		was, is := ruleNamed(old, name), ruleNamed(after.policy, name)
		hiddenBy, isIdle := idle[name]
		risk := report.RuleRisk{
			Name: name, Keep: (was != nil && was.Keep) || (is != nil && is.Keep), HiddenBy: hiddenBy,
			Before: counts.before[name], After: counts.after[name], Lost: counts.lost[name],
		}
		switch {
		case is == nil:
			risk.Problem = report.Removed
		case hiddenBy != "":
			risk.Problem = report.Hidden
		case isIdle:
			risk.Problem = report.MatchesNothing
		case risk.Keep && !is.Keep:
			risk.Problem = report.NoLongerKeeps
		case risk.Lost > 0:
			risk.Problem = report.LosesObjects
		default:
			continue
		}
		if risk.Keep {
			keeping = append(keeping, risk)
		} else {
			others = append(others, risk)
		}
	}
	return append(keeping, others...)
}

// settingChanges compares the settings that limit the harm of a mistake, which no object's verdict shows.
func settingChanges(old, proposed *config.Compiled) (changes []report.SettingChange) {
	compare := func(key, rule, before, after string) {
		if before != after {
			changes = append(changes, report.SettingChange{Key: key, Rule: rule, Before: before, After: after})
		}
	}
	compare("dryRun", "", strconv.FormatBool(old.Run.DryRun), strconv.FormatBool(proposed.Run.DryRun))
	compare("changeHold", "", old.DescribeHold(), proposed.DescribeHold())
	compare("deleteBudget", "", formatLimit(old.DeleteBudget), formatLimit(proposed.DeleteBudget))
	compare("deleteRate", "", formatLimit(old.DeleteRate), formatLimit(proposed.DeleteRate))
	compare("guardKinds", "", formatGuards(old), formatGuards(proposed))
	compare("archive", "", cmp.Or(old.Policy.ArchiveURL, "none"), cmp.Or(proposed.Policy.ArchiveURL, "none"))
	for _, name := range append([]string{""}, ruleNames(old.Policy, proposed.Policy)...) {
		was, is := settingsUnder(old.Policy, name), settingsUnder(proposed.Policy, name)
		// A rule that inherits a setting would only repeat the change of the top level.
		isOwn := func(flag string) bool { return name == "" || was.SetByRule[flag] != "" || is.SetByRule[flag] != "" }
		if isOwn("archive-outcomes") {
			compare("archiveOutcomes", name, string(was.ArchiveOutcomes), string(is.ArchiveOutcomes))
		}
		if isOwn("archive-kept") {
			compare("archiveKept", name, strconv.FormatBool(was.ArchiveKept), strconv.FormatBool(is.ArchiveKept))
		}
	}
	return changes
}

// settingsUnder returns the top-level settings if no rule has the name.
func settingsUnder(p *policy.Policy, name string) *policy.Settings {
	if rule := ruleNamed(p, name); rule != nil {
		return &rule.Settings
	}
	return &p.Settings
}

func formatLimit(limit float64) string {
	if math.IsInf(limit, 1) {
		return "unlimited"
	}
	return strconv.FormatFloat(limit, 'f', -1, 64)
}

// formatGuards gives the same text for every spelling and order of the same kinds.
func formatGuards(c *config.Compiled) string {
	names := c.Policy.Guards.Without(c.Known.AlwaysGuarded()...).Names()
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
}
