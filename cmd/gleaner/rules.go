package main

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// ruleFlags are the flags that verdicts and the drain depend on. run and plan share them.
type ruleFlags struct {
	rules    policy.Rules
	reader   object.Reader
	kinds    []string
	links    []string
	kindFile string
	// known is every kind that --kinds takes.
	known kinds.Set
	// warnings are about the kind file.
	warnings     []string
	rate, budget float64
}

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	f.reader.Markers = object.DefaultMarkers()
	flags.Var(kindsValue(&f.kinds, kinds.Default()), "kinds", "The kinds that may be deleted, in place of the default. The choices are "+strings.Join(kinds.Builtin().Names(), ", "))
	flags.StringVar(&f.kindFile, "kind-file", "", "A YAML `file` that adds workloads and companions of your own to those that --kinds takes")
	flags.VarP(namespacesValue(&f.rules.Namespaces), "namespace", "n", "Work only in these namespaces, in place of all. gleaner then needs only Roles there, unless it deletes PersistentVolumes or has --namespace-selector")
	flags.Var(listValue("globs", f.exclude), "exclude-namespace", "Leave these namespaces alone, besides "+strings.Join(policy.SystemNamespaces(), ", ")+". Naming one of those three in --namespace brings it back into scope")
	flags.Var(selectorValue(&f.reader.NamespaceSelector), "namespace-selector", "Work only in namespaces with these labels")
	flags.VarP(selectorValue(&f.reader.Selector), "selector", "l", "Delete only objects with these labels. An object without them still keeps the objects that depend on it")

	flags.Var(durationValue(&f.rules.SucceededTTL, "24h"), "succeeded-ttl", "How long a workload stays after it succeeded, as in 90m, 1d12h, 2w or never")
	flags.Var(durationValue(&f.rules.FailedTTL, "7d"), "failed-ttl", "How long a workload stays after it failed")
	flags.Var(positiveDurationValue(&f.rules.OrphanGrace, "30m"), "orphan-grace", "How long an object must have been seen as an orphan before it is deleted")
	flags.Var(listValue("kinds", f.allowOwner), "allow-owner", "Delete finished workloads even if they are owned by one of these kinds, as in CronJob.batch")
	flags.Var(listValue("keys", f.changeMarker), "managed-marker", "Keep objects that a deployment tool would create again. Give a label or annotation as KEY or KEY=VALUE, or a field manager as manager:PREFIX. A hyphen at the end removes a built-in marker")
	flags.Var(countValue(&f.rules.KeepLast, "0", 0, 1_000_000), "keep-last", "Keep the most recently finished workloads of each group, this many for each outcome, past the TTLs of the flags and of the Namespace")
	flags.Var(newValue("label", "", f.groupBy), "group-by", "The label that names a workload's group for --keep-last. A workload without the label is grouped by its owner, or else by its generateName")
	flags.Var(listValue("links", f.addLink), "link", "With LABEL=KIND, a Service or companion with that label belongs to the workload or Pod that the label's value names. With LABEL=KIND:LABEL2, it belongs to every one whose LABEL2 has that value")
	flags.Var(f.conventionValue(), "convention", "Also follow the labels and names of these launchers. funnel and arc can delete running work whose parent is gone")
	flags.BoolVar(&f.rules.Adopt, "adopt", false, "Make a Job the owner of its Service of the same name, so that Kubernetes deletes them together")
	flags.Var(positiveDurationValue(&f.rules.MissingServiceTTL, "never"), "missing-service-ttl", "Delete a running Indexed Job after its subdomain has had no Service for this long")
	flags.Var(durationValue(&f.rules.EvictedPodTTL, "never"), "evicted-pod-ttl", "How long a finished Pod of a ReplicaSet stays, as after an eviction. --kinds must hold pod")
	flags.Var(positiveDurationValue(&f.rules.StuckTTL, "never"), "stuck-ttl", "Delete a Pod or Job without an owner after it has been unable to start for this long, because of an image or its configuration")
	flags.Var(limitValue(&f.rate, "20", 0.0001, false), "delete-rate", "The most deletes a second, over all kinds, or unlimited")
	flags.Var(limitValue(&f.budget, "unlimited", 1, true), "delete-budget", "The most deletes in any hour, or unlimited. The count survives restarts")
}

// kindsValue only gathers the names. Which kinds exist is not known until --kind-file has been read.
func kindsValue(into *[]string, byDefault kinds.Set) *value {
	v := listValue("kinds", func(name string) error {
		*into = append(*into, name)
		return nil
	})
	v.text, v.choices = strings.Join(byDefault.Names(), ","), kinds.Builtin().Names()
	return v
}

func namespacesValue(into *[]string) *value {
	return listValue("names", func(name string) error {
		name = strings.ToLower(name)
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not a namespace's name, such as team-a", name)
		}
		if !slices.Contains(*into, name) {
			*into = append(*into, name)
		}
		return nil
	})
}

var globCharacters = regexp.MustCompile(`^[-a-z0-9*?^\[\]]+$`)

// exclude refuses what could match no namespace, such as a regular expression, because that would protect nothing and say nothing.
func (f *ruleFlags) exclude(glob string) error {
	pattern := strings.ReplaceAll(strings.ToLower(glob), "[!", "[^")
	if _, err := path.Match(pattern, ""); err != nil || !globCharacters.MatchString(pattern) || pattern[0] == '^' {
		return fmt.Errorf("%q is not a namespace's name or a glob, such as prod-*", glob)
	}
	f.rules.Excluded = append(f.rules.Excluded, pattern)
	return nil
}

func (f *ruleFlags) allowOwner(text string) error {
	owner := schema.ParseGroupKind(text)
	valid := len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0
	if valid && owner.Group == "" {
		valid = false
		for name := range scheme.Scheme.KnownTypes(schema.GroupVersion{Version: "v1"}) {
			valid = valid || strings.EqualFold(name, owner.Kind)
		}
	}
	if !valid {
		return fmt.Errorf("%q is not Kind.group, such as CronJob.batch", text)
	}
	f.rules.AllowOwners = append(f.rules.AllowOwners, owner)
	return nil
}

func (f *ruleFlags) changeMarker(text string) error {
	name, remove := strings.CutSuffix(text, "-")
	marker, err := object.ParseMarker(name)
	isIt := func(other object.Marker) bool { return strings.EqualFold(other.String(), marker.String()) }
	switch {
	case err != nil:
		return fmt.Errorf("%q is not a marker: %w", text, err)
	case !remove:
		f.reader.Markers = append(f.reader.Markers, marker)
	case slices.ContainsFunc(f.reader.Markers, isIt):
		f.reader.Markers = slices.DeleteFunc(f.reader.Markers, isIt)
	case marker.Manager != "":
		// There is nothing to remove, so the hyphen is the end of a prefix such as my-operator-.
		f.reader.Markers = append(f.reader.Markers, object.Marker{Manager: marker.Manager + "-"})
	default:
		return fmt.Errorf("%q is not a marker; the markers are %v", name, f.reader.Markers)
	}
	return nil
}

func (f *ruleFlags) groupBy(key string) error {
	f.reader.GroupBy = key
	if key != "" && len(validation.IsQualifiedName(key)) > 0 {
		return errors.New("give one label's key, such as app.kubernetes.io/name")
	}
	return nil
}

// check completes the rules from the flags that depend on each other.
func (f *ruleFlags) check() (err error) {
	f.known = kinds.Builtin()
	if f.kindFile != "" {
		if f.known, f.warnings, err = kinds.ReadFile(strings.TrimSpace(f.kindFile)); err != nil {
			return fmt.Errorf("--kind-file: %w", err)
		}
	}
	if len(f.kinds) == 0 {
		f.rules.Kinds = kinds.Default()
	}
	for _, name := range f.kinds {
		versions, err := f.known.Find(name)
		if err != nil {
			return fmt.Errorf("--kinds: %w", err)
		}
		f.rules.Kinds = f.rules.Kinds.With(versions...)
	}
	if err := f.rules.Kinds.Compile(); err != nil {
		return fmt.Errorf("--kind-file: %s: %w", f.kindFile, err)
	}
	switch {
	case f.rules.Adopt && !f.rules.Kinds.Has(kinds.Service):
		return errors.New("--adopt changes Services, so --kinds must hold service")
	case f.rules.MissingServiceTTL != duration.Never && !f.rules.Kinds.Has(kinds.Job):
		return errors.New("--missing-service-ttl deletes Jobs, so --kinds must hold job")
	case f.rules.EvictedPodTTL != duration.Never && !f.rules.Kinds.Has(kinds.Pod):
		return errors.New("--evicted-pod-ttl deletes Pods, so --kinds must hold pod")
	case f.rules.StuckTTL != duration.Never && !f.rules.Kinds.Has(kinds.Pod) && !f.rules.Kinds.Has(kinds.Job):
		return errors.New("--stuck-ttl deletes Pods and Jobs, so --kinds must hold pod or job")
	}
	if err := f.resolveLinks(); err != nil {
		return err
	}
	f.reader.Features, f.reader.Grouped = f.rules.Features(), f.rules.KeepLast > 0
	f.rules.ByNamespaceLabels = f.reader.NamespaceSelector != nil
	if named := f.rules.Namespaces; len(named) > 0 {
		// An excluded namespace need not be watched, and gleaner may have no rights in it.
		f.rules.Namespaces = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !f.rules.CoversNamespace(name) })
		if len(f.rules.Namespaces) == 0 {
			f.rules.Namespaces = named
		}
	}
	return nil
}

// logWarnings reports what is probably a mistake in the flags or the kind file.
func (f *ruleFlags) logWarnings(log *slog.Logger) {
	for _, warning := range f.warnings {
		log.Warn("--kind-file: "+warning, "file", f.kindFile)
	}
	for _, rule := range f.rules.Links {
		if !slices.ContainsFunc(f.rules.Kinds, rule.AppliesTo) {
			log.Warn("a link or a convention has no effect, because --kinds holds none of the kinds that it applies to", "label", rule.Label,
				"kinds", strings.Join(f.known.Where(rule.AppliesTo).Names(), ","))
		}
	}
	if unused := f.known.Where(func(k *kinds.Kind) bool { return k.FromFile && !f.rules.Kinds.Has(k) }); len(unused) > 0 {
		log.Warn("--kind-file defines kinds that --kinds does not name, so they are left alone", "kinds", strings.Join(unused.Names(), ","))
	}
}
