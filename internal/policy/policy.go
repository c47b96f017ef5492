// Package policy decides what happens to an object. Its functions are pure:
// facts and a time go in, and a verdict comes out. They have no client and no clock.
package policy

import (
	"slices"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Policy holds all that verdicts depend on, from the flags and the config file.
type Policy struct {
	Scope
	// Settings apply to whatever matches none of Named.
	Settings
	// Named are the rules of the config file, in order.
	Named []*Rule
	Adopt bool
	// ArchiveURL is empty if there is no archive.
	ArchiveURL string
	// Links holds the rules of --link, and those of the Conventions.
	Links       []kinds.LinkRule
	Conventions []*kinds.Convention
	// Guards holds the kinds of --guard-kinds, and those that are always guarded.
	Guards kinds.Set
	// OwnNamespaces are those in which this gleaner runs, and has its Lease. They never expire.
	OwnNamespaces []string
}

// Features returns what decides which kinds must be watched, and which permissions are needed.
func (r *Policy) Features() kinds.Features {
	archives := func(s *Settings) bool { return s.ArchiveOutcomes != NoOutcome }
	return kinds.Features{
		Kinds: r.Kinds, Guards: r.Guards, Links: r.Links, Adopt: r.Adopt,
		Conventions: r.Conventions, Funnel: slices.Contains(r.Conventions, kinds.Funnel),
		MissingServiceTTL: r.Anywhere(func(s *Settings) bool { return s.MissingServiceTTL != duration.Never }),
		Stuck:             r.Anywhere(func(s *Settings) bool { return s.StuckTTL != duration.Never }),
		Notice:            r.Anywhere(func(s *Settings) bool { return s.Notice > 0 }),
		Archive:           r.ArchiveURL != "" && r.Anywhere(archives),
		PodTTL:            r.Anywhere(hasPodTTL),
		AllowsOwners:      r.Anywhere(func(s *Settings) bool { return len(s.AllowOwners) > 0 }),
		SidecarTTL:        r.Anywhere(func(s *Settings) bool { return s.SidecarTTL != duration.Never }),
		SupersededTTL:     r.Anywhere(func(s *Settings) bool { return s.SupersededTTL != duration.Never }),
	}
}

// Configure tells a Reader which facts the policy reads.
func (r *Policy) Configure(reader *object.Reader) {
	reader.Features, reader.Grouped, reader.Rules, reader.GroupBy = r.Features(), r.CountsWorkloads(), nil, nil
	for _, rule := range r.Named {
		reader.Rules = append(reader.Rules,
			object.Rule{Match: rule.Match, HasMaxAge: rule.hasMaxAge(), Markers: rule.Markers})
	}
	for _, s := range r.AllSettings() {
		if s.GroupBy != "" && !slices.Contains(reader.GroupBy, s.GroupBy) {
			reader.GroupBy = append(reader.GroupBy, s.GroupBy)
		}
	}
}
