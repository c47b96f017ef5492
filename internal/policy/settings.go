package policy

import (
	"fmt"
	"slices"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/object"
)

// Settings say how long objects stay. The flags give the top-level ones, and each rule of the config file has its own.
type Settings struct {
	// Rule is the rule's name. It is empty at the top level.
	Rule string
	// SetByRule maps each flag whose value the rule replaces to its key in the rule.
	SetByRule map[string]string

	Keep                                       bool
	SucceededTTL, FailedTTL, OrphanGrace       time.Duration
	MissingServiceTTL, EvictedPodTTL, StuckTTL time.Duration
	MaxTTL, Notice                             time.Duration
	GroupBy                                    string
	KeepLast, KeepAtMost                       PerOutcome
	ArchiveOutcomes                            Outcomes
}

// PerOutcome is a number of workloads for each outcome. Zero turns the setting off.
type PerOutcome struct{ Succeeded, Failed int }

// String gives the form that --keep-last takes.
func (n PerOutcome) String() string {
	return fmt.Sprintf("succeeded=%d,failed=%d", n.Succeeded, n.Failed)
}

// Of returns the number for a finished workload.
func (n PerOutcome) Of(finish *object.Finish) int {
	if finish.Failed {
		return n.Failed
	}
	return n.Succeeded
}

// Rule is one rule of the config file. Its Settings are complete: what the rule leaves out has been taken from the top level.
type Rule struct {
	object.Match
	Settings
}

// source names a setting for a message, as the person who set it knows it.
func (s *Settings) source(flag string) string {
	if key := s.SetByRule[flag]; key != "" {
		return fmt.Sprintf("the %s of the rule %q", key, s.Rule)
	}
	return "--" + flag
}

// AllSettings returns the top-level settings, and then those of each rule.
func (r *Policy) AllSettings() []*Settings {
	all := []*Settings{&r.Settings}
	for _, rule := range r.Named {
		all = append(all, &rule.Settings)
	}
	return all
}

// Anywhere reports whether any of AllSettings pass the test.
func (r *Policy) Anywhere(test func(*Settings) bool) bool {
	return slices.ContainsFunc(r.AllSettings(), test)
}

// CountsWorkloads reports whether a workload's verdict can depend on the other workloads of its group.
func (r *Policy) CountsWorkloads() bool {
	return r.Anywhere(func(s *Settings) bool { return s.KeepLast != PerOutcome{} || s.KeepAtMost != PerOutcome{} })
}

// SettingsOf returns the settings of the first rule that matches o, or the top-level ones. namespace is nil if o has outlived
// its Namespace. known is then false if the answer depends on the Namespace's labels, and the settings are those of the rule that may match.
func (r *Policy) SettingsOf(o, namespace *object.Object) (s *Settings, known bool) {
	for i, rule := range r.Named {
		switch {
		case !o.Matches.Has(i):
		case namespace != nil && namespace.Matches.Has(i):
			return &rule.Settings, true
		case namespace == nil && rule.CoversName(o.Namespace):
			return &rule.Settings, rule.NamespaceSelector == nil
		}
	}
	return &r.Settings, true
}

// NewIndex returns an empty index that groups workloads as the rules do.
func (r *Policy) NewIndex() *index.Index {
	x := index.New()
	x.MayGoWithOwner = r.mayGoWithOwner
	x.Grouper = func(o, namespace *object.Object) (index.GroupID, bool) {
		s, _ := r.SettingsOf(o, namespace)
		name, _ := s.groupOf(o)
		return index.GroupID{Rule: s.Rule, Name: name}, name != ""
	}
	return x
}

// groupOf returns the name of a finished workload's group, or "" if it has none.
func (s *Settings) groupOf(o *object.Object) (name string, byLabel bool) {
	if o.Finish.Group == nil {
		return "", false
	}
	for _, label := range o.Finish.Group.Labels {
		if label.Key == s.GroupBy {
			return "label " + label.Key + "=" + label.Value, true
		}
	}
	return o.Finish.Group.Name, false
}
