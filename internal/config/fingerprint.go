package config

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/archive/sink"
	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/kinds/expression"
	"gleaner/internal/policy"
)

// Fingerprint is the same for two configurations that delete the same objects, however they are spelled.
// It takes in every setting that is not left out here, so a new one counts as a change until someone decides otherwise.
func (c *Compiled) Fingerprint() string {
	counts := c.Config
	// The pace of deleting, and how the process is run, do not change what goes. Nor does where the archive is.
	counts.Run, counts.DeleteRate, counts.DeleteBudget = Run{}, 0, 0
	counts.Archive, counts.ArchiveAddressing = sink.URL{}, ""
	// These count by what they have been compiled to.
	counts.Files, counts.KindFile = nil, ""
	counts.Kinds, counts.GuardKinds, counts.ManagedMarkers, counts.Links, counts.Conventions = nil, nil, nil, nil, nil
	counts.Settings = c.deciding(c.Settings)

	p, conventions, custom := c.Policy, []string{}, []kinds.Kind{}
	for _, convention := range p.Conventions {
		conventions = append(conventions, convention.Name)
	}
	for _, k := range p.Features().Watched().Where(func(k *kinds.Kind) bool { return k.FromFile }) {
		custom = append(custom, *k)
	}
	parts := []any{
		counts, c.Archive.IsSet(), p.Kinds, p.Guards, p.Links, conventions, custom, c.Reader.Markers, c.Reader.ExemptMarkers,
	}
	// Each rule has parts of its own, because canonical sorts a list, and the order of the rules matters.
	for _, rule := range p.Named {
		parts = append(parts, rule.Match, c.deciding(rule.Settings), rule.SetByRule["pod-ttl"] != "")
		if rule.Markers != nil {
			parts = append(parts, *rule.Markers)
		}
	}
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintln(sum, canonical(reflect.ValueOf(part)))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func (c *Compiled) deciding(s policy.Settings) policy.Settings {
	s.Rule, s.SetByRule, s.ArchiveKept = "", nil, false
	if !c.Archive.IsSet() {
		s.ArchiveOutcomes = ""
	}
	return s
}

// canonical spells a value out. It gives nothing for a field that is off, so a release can add one without a hold.
func canonical(v reflect.Value) string {
	if _, isDuration := v.Interface().(time.Duration); v.IsZero() && !isDuration {
		return ""
	}
	var parts []string
	switch value := v.Interface().(type) {
	case time.Duration:
		if value == duration.Never {
			return ""
		}
		return value.String()
	case *kinds.Kind:
		return value.GVR().String()
	case *expression.Expression:
		return fmt.Sprintf("%q", value.Source)
	case kinds.Path, labels.Selector, []kinds.Path:
		// The first of several paths can have a meaning of its own.
		return fmt.Sprintf("%q", value)
	}
	switch v.Kind() {
	case reflect.Pointer:
		return "&" + canonical(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if text := canonical(value); text != "" {
				parts = append(parts, field.Name+"="+text)
			}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, canonical(item))
		}
		parts = slices.Compact(slices.Sorted(slices.Values(parts)))
	default:
		return fmt.Sprintf("%q", fmt.Sprint(v.Interface()))
	}
	if parts == nil {
		return ""
	}
	return "{" + strings.Join(parts, ",") + "}"
}
