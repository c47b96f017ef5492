package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// maxLinks bounds the watches, because each companion kind has one for each label.
const maxLinks = 100

// maxMarkers bounds the work, because each marker is compared with the others, and with every object.
const maxMarkers = 1000

// Compiled is a Config that has been checked, with what follows from it. Only Flags.Load makes one, so no TTL is zero
// unless somebody has asked for that. Nothing changes it afterwards.
type Compiled struct {
	Config
	Policy *policy.Policy
	// Reader trims objects to the facts that the Policy reads.
	Reader *object.Reader
	// Known is every kind that --kinds takes.
	Known       kinds.Set
	warnings    []string
	isHoldGiven bool
}

// DescribeHold tells a changeHold of zero from none at all, because the chart and the flag have different defaults.
func (c *Compiled) DescribeHold() string {
	if !c.isHoldGiven {
		return "the default"
	}
	return duration.Format(c.Run.ChangeHold)
}

func (c *Compiled) compile(f *file) error {
	c.Settings.MaxAge = duration.Never
	p := &policy.Policy{Settings: c.Settings, Adopt: c.Adopt, Scope: policy.Scope{
		Namespaces: c.Namespaces, NamedNamespaces: c.Namespaces, Excluded: c.ExcludeNamespaces,
		ByNamespaceLabels: c.NamespaceSelector != nil,
	}}
	// An excluded namespace need not be watched, and gleaner may have no rights in it.
	covered := slices.DeleteFunc(slices.Clone(p.Namespaces), func(name string) bool {
		return slices.ContainsFunc(p.Excluded, func(glob string) bool { return object.GlobMatches(glob, name) })
	})
	if len(covered) > 0 {
		p.Namespaces = covered
	}
	if c.Archive.IsSet() {
		p.ArchiveURL = c.Archive.String()
		c.Archive = c.Archive.WithAddressing(c.ArchiveAddressing)
	}
	c.Policy = p
	c.Reader = &object.Reader{Selector: c.Selector, NamespaceSelector: c.NamespaceSelector, Sidecars: c.SidecarContainers}

	if err := c.compileKinds(f); err != nil {
		return err
	}
	if err := errors.Join(c.validate(), c.compileGuards(), c.compileMarkers(), c.compileLinks()); err != nil {
		return err
	}
	if err := cmp.Or(c.checkGuardsOfNamespaces(), c.compileRules(f.rules)); err != nil {
		return err
	}
	p.Configure(c.Reader)
	for _, flag := range f.filesInPod {
		if flag == "config" || c.KindFile == "" {
			c.warnings = append(c.warnings, "--"+flag+" in extraArgs names a file in the Pod, and is passed over")
		}
	}
	return nil
}

// compileKinds reads --kind-file or else the config file's customKinds, and then --kinds.
func (c *Compiled) compileKinds(f *file) (err error) {
	var warnings []string
	var source string
	switch custom := f.customKinds; {
	case c.KindFile != "":
		source = "--kind-file: " + c.KindFile
		if c.Known, warnings, err = kinds.ReadFile(c.KindFile); err != nil {
			return fmt.Errorf("--kind-file: %w", err)
		}
	case custom.in != nil:
		source = custom.in.path + ": customKinds"
		if c.Known, warnings, err = kinds.ReadEntries(custom.in.parsed, custom.items); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	default:
		c.Known = kinds.Builtin()
	}
	for _, warning := range warnings {
		c.warnings = append(c.warnings, source+": "+warning)
	}
	if c.Policy.Kinds, err = findKinds(c.Known, c.Kinds); err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	if err := c.Policy.Kinds.Compile(); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func findKinds(known kinds.Set, names []string) (found kinds.Set, err error) {
	for _, name := range names {
		versions, err := known.Find(name)
		if err != nil {
			return nil, err
		}
		found = found.With(versions...)
	}
	return found, nil
}

func (c *Compiled) compileGuards() error {
	c.Policy.Guards = c.Known.AlwaysGuarded()
	if len(c.GuardKinds) == 0 {
		c.Policy.Guards = c.Policy.Guards.With(kinds.DefaultGuards()...)
	} else if len(c.GuardKinds) == 1 && strings.EqualFold(c.GuardKinds[0], "none") {
		return nil
	}
	chosen, err := findKinds(c.Known, c.GuardKinds)
	if err := errors.Join(err, chosen.Compile()); err != nil {
		return fmt.Errorf("--guard-kinds: %w", err)
	}
	c.Policy.Guards = c.Policy.Guards.With(chosen...)
	return nil
}

func (c *Compiled) compileMarkers() (err error) {
	if c.Reader.MarkerSet, err = markersAfter(c.ManagedMarkers); err != nil {
		return fmt.Errorf("--managed-marker: %w", err)
	}
	return nil
}

// markersAfter changes the default markers in order, so that a flag or a rule can remove a marker of the file.
func markersAfter(changes []string) (set object.MarkerSet, _ error) {
	if len(changes) > maxMarkers {
		return set, fmt.Errorf("give at most %d markers", maxMarkers)
	}
	defaults := object.DefaultMarkers()
	set.Markers = slices.Clone(defaults)
	for _, text := range changes {
		name, exempts := strings.CutSuffix(text, "-")
		marker, err := object.ParseMarker(name)
		switch {
		case err != nil:
			return set, err
		case !exempts:
			set.Markers = append(set.Markers, marker)
			continue
		case slices.ContainsFunc(slices.Concat(set.Markers, defaults), marker.Equal):
			set.Markers = slices.DeleteFunc(set.Markers, marker.Equal)
		case marker.Manager != "":
			// The hyphen may also end a prefix such as my-operator-, which does not match the name that it exempts.
			set.Markers = append(set.Markers, object.Marker{Manager: marker.Manager + "-"})
		case !slices.ContainsFunc(defaults, func(general object.Marker) bool { return general.Covers(marker) }):
			return set, fmt.Errorf("%q is not a marker; the markers are %v", name, set.Markers)
		}
		set.ExemptMarkers = append(set.ExemptMarkers, marker)
	}
	return set, nil
}

func (c *Compiled) compileLinks() error {
	if len(c.Links) > maxLinks {
		return fmt.Errorf("--link: give at most %d links", maxLinks)
	}
	p, all := c.Policy, kinds.Conventions()
	for _, text := range c.Links {
		link, err := kinds.ParseLink(text, c.Known)
		if err != nil {
			return fmt.Errorf("--link %q: %w", text, err)
		}
		p.Links = append(p.Links, link)
	}
	for _, name := range c.Conventions {
		i := slices.IndexFunc(all, func(convention *kinds.Convention) bool { return convention.Name == name })
		if name == "none" {
			p.Conventions = nil
		} else if !slices.Contains(p.Conventions, all[i]) {
			p.Conventions = append(p.Conventions, all[i])
		}
	}
	for _, convention := range p.Conventions {
		if convention.Links != nil {
			p.Links = append(p.Links, convention.Links(c.Known)...)
		}
	}
	return nil
}

// LogWarnings reports what is allowed, but is probably a mistake.
func (c *Compiled) LogWarnings(log *slog.Logger) {
	p, names := c.Policy, func(set kinds.Set) string { return strings.Join(set.Names(), ",") }
	for _, warning := range c.warnings {
		log.Warn(warning)
	}
	for _, warning := range p.HiddenRules() {
		log.Warn(warning)
	}
	for _, link := range p.Links {
		if !slices.ContainsFunc(p.Kinds, link.Affects) {
			log.Warn("a link or a convention has no effect, because --kinds holds none of the kinds that it applies to",
				"label", link.Label, "kinds", names(c.Known.Where(link.AppliesTo)))
		}
	}
	blind := p.Kinds.Where(func(k *kinds.Kind) bool { return k.Category == kinds.WorkloadCategory && k.Pods == nil })
	if len(blind) > 0 && p.Features().Archive {
		log.Warn("some kinds do not say how to find their Pods, so their workloads stay if they must be archived; "+
			"add the key pods to their entries", "kinds", names(blind))
	}
	asksForArchive := func(s *policy.Settings) bool {
		isChosen := s.SetByRule["archive-outcomes"] != ""
		return s.ArchiveOutcomes == policy.AllOutcomes || (isChosen && s.ArchiveOutcomes != policy.NoOutcome)
	}
	if !c.Archive.IsSet() && p.Anywhere(asksForArchive) {
		log.Warn("--archive-outcomes (archiveOutcomes) has no effect without --archive, " +
			"so workloads are deleted without an archive")
	}
	if !c.Archive.IsSet() && p.Anywhere(func(s *policy.Settings) bool { return s.ArchiveKept }) {
		log.Warn("--archive-kept (archiveKept) has no effect without --archive")
	}
	for _, rule := range p.Named {
		if rule.SetByRule["pod-ttl"] != "" && slices.Equal(rule.Kinds, kinds.Set{kinds.Pod}) {
			log.Warn("a Pod follows the podTTL of its workload's rule, so a rule that matches only Pods can make it "+
				"longer, but cannot turn it on", "rule", rule.Rule)
		}
	}
	if unused := c.Known.Where(func(k *kinds.Kind) bool { return k.FromFile && !p.Kinds.Has(k) }); len(unused) > 0 {
		log.Warn("--kind-file defines kinds that --kinds does not name, so they are left alone", "kinds", names(unused))
	}
	c.warnOfMissingGroups(log)
}

// warnOfMissingGroups is no error, because workloads that share a generateName form a group without any setting.
func (c *Compiled) warnOfMissingGroups(log *slog.Logger) {
	for _, s := range c.Policy.AllSettings() {
		if s.GroupBy != "" || len(s.AllowOwners) > 0 {
			continue
		}
		var rule []any
		if s.Rule != "" {
			rule = []any{"rule", s.Rule}
		}
		for flag, limit := range map[string]policy.PerOutcome{"keep-last": s.KeepLast, "keep-at-most": s.KeepAtMost} {
			if isOwn := s.Rule == "" || s.SetByRule[flag] != ""; isOwn && limit != (policy.PerOutcome{}) {
				log.Warn("--"+flag+" has no effect on a workload without a generateName, which has no group; "+
					"name the label that groups your workloads with --group-by (groupBy)", rule...)
			}
		}
	}
}
