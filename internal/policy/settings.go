package policy

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/object"
)

// Settings say how long objects stay. The flags give the top-level ones, and each rule of the config file has its own.
// Package config fills in the tagged fields, and says what the tags mean.
type Settings struct {
	// How long a workload stays after it succeeded, as in 90m, 1d12h, 2w or never.
	SucceededTTL time.Duration `yaml:"succeededTTL" flag:"succeeded-ttl" type:"duration" default:"24h"`
	// How long a workload stays after it failed.
	FailedTTL time.Duration `yaml:"failedTTL" flag:"failed-ttl" type:"duration" default:"7d"`
	// How long an object must have been seen as an orphan before it is deleted.
	OrphanGrace time.Duration `yaml:"orphanGrace" flag:"orphan-grace" type:"period" default:"30m"`
	// Keep this many of the most recently finished workloads of each group and outcome, past the TTLs of the flags and
	// of the Namespace. succeeded=1,failed=3 gives each outcome its own number.
	KeepLast PerOutcome `yaml:"keepLast" flag:"keep-last" type:"perOutcome" default:"0"`
	// Delete early the workloads beyond this many of the most recently finished of each group and outcome. It has the
	// forms of --keep-last, and 0 means no limit.
	KeepAtMost PerOutcome `yaml:"keepAtMost" flag:"keep-at-most" type:"perOutcome" default:"0"`
	// The label that names a workload's group, or * for one group of each kind in a namespace. --keep-last groups a
	// workload without the label by its owner, or else by its generateName.
	GroupBy string `yaml:"groupBy" flag:"group-by" type:"group"`
	// A ceiling on gleaner/ttl, on the TTLs of Namespaces, on a workload's own TTL and on --keep-last.
	MaxTTL time.Duration `yaml:"maxTTL" flag:"max-ttl" type:"period" default:"never"`
	// Delete no workload until this long after announcing it, by the annotation gleaner/delete-at and an Event.
	Notice time.Duration `yaml:"notice" flag:"notice" type:"duration" default:"0s"`
	// Delete a running Indexed Job after its subdomain has had no Service for this long.
	MissingServiceTTL time.Duration `yaml:"missingServiceTTL" flag:"missing-service-ttl" type:"period" default:"never"`
	// How long a finished Pod of a ReplicaSet stays, as after an eviction. --kinds must hold pod.
	EvictedPodTTL time.Duration `yaml:"evictedPodTTL" flag:"evicted-pod-ttl" type:"duration" default:"never"`
	// Delete a Pod or Job without an owner after it has been unable to start for this long, because of an image or its
	// configuration.
	StuckTTL time.Duration `yaml:"stuckTTL" flag:"stuck-ttl" type:"period" default:"never"`
	// Delete a finished Pod this long after its workload finished, and keep the workload. --kinds need not hold pod.
	PodTTL time.Duration `yaml:"podTTL" flag:"pod-ttl" type:"duration" default:"never"`
	// Delete a Job this long after its work ended, if only a sidecar such as istio-proxy keeps it running.
	SidecarTTL time.Duration `yaml:"sidecarTTL" flag:"sidecar-ttl" type:"duration" default:"never"`
	// Delete a CronJob's failed Job this long after a later scheduled run has succeeded.
	SupersededTTL time.Duration `yaml:"supersededTTL" flag:"superseded-ttl" type:"duration" default:"never"`
	// Delete finished workloads even if they are owned by one of these kinds, as in cronjob or
	// CronWorkflow.argoproj.io.
	AllowOwners []schema.GroupKind `yaml:"allowOwners" flag:"allow-owner" type:"owners"`
	// Which workloads --archive keeps. One that is deleted before it has finished counts as failed.
	ArchiveOutcomes Outcomes `yaml:"archiveOutcomes" flag:"archive-outcomes" type:"failed|all|none" default:"failed"`
	// Also archive the workloads that gleaner will not delete: a CronJob's, those with a TTL of their own, and managed
	// and marked ones.
	ArchiveKept bool `yaml:"archiveKept" flag:"archive-kept"`

	// Rule is the rule's name, and Keep is whether it keeps everything. Both are zero at the top level.
	Rule string
	Keep bool
	// MaxAge is the age at which an object without an owner goes. It is Never at the top level.
	MaxAge time.Duration
	// SetByRule maps each flag whose value the rule replaces to its key in the rule.
	SetByRule map[string]string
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

// Rule is one rule of the config file. What it leaves out of its Settings has been taken from the top level.
type Rule struct {
	object.Match
	Settings
	// Markers is nil unless the rule has managedMarkers of its own.
	Markers *object.MarkerSet
}

func (s *Settings) hasMaxAge() bool { return s.MaxAge > 0 && s.MaxAge != duration.Never }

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
	return test(&r.Settings) || slices.ContainsFunc(r.Named, func(rule *Rule) bool { return test(&rule.Settings) })
}

// CountsWorkloads reports whether a workload's verdict can depend on the other workloads of its group.
func (r *Policy) CountsWorkloads() bool {
	return r.Anywhere(func(s *Settings) bool { return s.KeepLast != PerOutcome{} || s.KeepAtMost != PerOutcome{} })
}

// SettingsOf returns the settings of the first rule that matches o, or the top-level ones. namespace is nil if o has
// outlived its Namespace. known is then false if the answer depends on the Namespace's labels, and the settings are
// those of the rule that may match.
func (r *Policy) SettingsOf(o, namespace *object.Object) (s *Settings, known bool) {
	for i, rule := range r.Named {
		switch {
		case !o.Matches.Has(i):
		case namespace != nil && namespace.AsNamespace().CoveredBy.Has(i):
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
	if s.GroupBy == object.AnyName {
		return "all of its kind", true
	}
	for _, label := range o.Finish.Group.Labels {
		if label.Key == s.GroupBy {
			return "label " + label.Key + "=" + label.Value, true
		}
	}
	return o.Finish.Group.Name, false
}
