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

	"gleaner/internal/archive/sink"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// ruleFlags are the flags that verdicts and the drain depend on. run and plan share them.
type ruleFlags struct {
	flags  *pflag.FlagSet
	rules  policy.Policy
	reader object.Reader
	// These hold text that cannot be read until all flags and files are known.
	kinds, guardKinds, links, markers []string
	kindFile, configPath              string
	rate, budget                      float64
	archiveURL                        sink.URL

	// file is nil without --config.
	file *config.File
	// fileIsDryRun is what the file says, even to a command that has no --dry-run.
	fileIsDryRun bool
	// known is every kind that --kinds takes, and kindsFrom names the file that has added to them.
	known     kinds.Set
	kindsFrom string
	warnings  []string
}

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.configPath, "config", "", "A values `file` of the Helm chart, which can also hold rules. A flag replaces a top-level value of the file. Without dryRun: false in it, gleaner run is a dry run")
	flags.Var(kindsValue(&f.kinds, kinds.Default()), "kinds", "The kinds that may be deleted, in place of the default. The choices are "+strings.Join(kinds.Builtin().Names(), ", "))
	flags.Var(kindsValue(&f.guardKinds, kinds.DefaultGuards()), "guard-kinds", "The kinds to look for among what Kubernetes would delete with an object, in place of the default, or none. The kinds in --kinds and the built-in workloads always count")
	flags.StringVar(&f.kindFile, "kind-file", "", "A YAML `file` that adds workloads and companions of your own to those that --kinds takes")
	flags.VarP(namespacesValue(&f.rules.Namespaces), "namespace", "n", "Work only in these namespaces, in place of all. gleaner then needs only Roles there, unless it deletes PersistentVolumes or has --namespace-selector")
	flags.Var(globsValue(&f.rules.Excluded), "exclude-namespace", "Leave these namespaces alone, besides "+strings.Join(policy.SystemNamespaces(), ", ")+". Naming one of those three in --namespace brings it back into scope")
	flags.Var(selectorValue(&f.reader.NamespaceSelector), "namespace-selector", "Work only in namespaces with these labels")
	flags.VarP(selectorValue(&f.reader.Selector), "selector", "l", "Delete only objects with these labels. An object without them still keeps the objects that depend on it")

	registerSettings(flags, &f.rules.Settings)
	flags.Var(archiveValue(&f.archiveURL), "archive", "Delete a workload only after writing its manifest, Pods and logs here, and keep an audit trail of all deletions. Give file:///FOLDER or s3://BUCKET/PREFIX")
	flags.Var(listValue("kinds", f.allowOwner), "allow-owner", "Delete finished workloads even if they are owned by one of these kinds, as in cronjob or CronWorkflow.argoproj.io")
	flags.Var(listValue("keys", f.addMarker), "managed-marker", "Keep objects that a deployment tool would create again. Give a label or annotation as KEY or KEY=VALUE, or a field manager as manager:PREFIX. A hyphen at the end exempts a marker")
	flags.Var(listValue("links", f.addLink), "link", "With LABEL=KIND, a Service or companion with that label belongs to the workload or Pod that the label's value names. With LABEL=KIND:LABEL2, it belongs to every one whose LABEL2 has that value")
	flags.Var(f.conventionValue(), "convention", "Also follow the labels and names of these launchers. funnel and arc can delete running work whose parent is gone")
	flags.BoolVar(&f.rules.Adopt, "adopt", false, "Make a Job the owner of its Service of the same name, so that Kubernetes deletes them together")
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

// globsValue refuses what could match no namespace, such as a regular expression, because that would protect nothing and say nothing.
func globsValue(into *[]string) *value {
	return listValue("globs", func(glob string) error {
		pattern := strings.ReplaceAll(strings.ToLower(glob), "[!", "[^")
		if _, err := path.Match(pattern, ""); err != nil || !globCharacters.MatchString(pattern) || pattern[0] == '^' {
			return fmt.Errorf("%q is not a namespace's name or a glob, such as prod-*", glob)
		}
		*into = append(*into, pattern)
		return nil
	})
}

func (f *ruleFlags) allowOwner(text string) error {
	owner := schema.ParseGroupKind(text)
	valid := len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0
	if valid && owner.Group == "" {
		owner, valid = knownOwner(owner.Kind)
	}
	if !valid {
		return fmt.Errorf("%q is not Kind.group, such as CronJob.batch, nor a kind that gleaner knows", text)
	}
	f.rules.AllowOwners = append(f.rules.AllowOwners, owner)
	return nil
}

// knownOwner finds the group of one of gleaner's kinds, or of a core, apps or batch kind of Kubernetes.
func knownOwner(typed string) (schema.GroupKind, bool) {
	if found, err := kinds.Builtin().Find(typed); err == nil {
		return schema.GroupKind{Group: found[0].Group, Kind: found[0].Kind}, true
	}
	for _, group := range []string{"", "apps", "batch"} {
		for name := range scheme.Scheme.KnownTypes(schema.GroupVersion{Group: group, Version: "v1"}) {
			if strings.EqualFold(name, typed) || strings.EqualFold(name+"s", typed) {
				return schema.GroupKind{Group: group, Kind: name}, true
			}
		}
	}
	return schema.GroupKind{}, false
}

// addMarker only checks the form. The config file's markers come first, so that the command line can remove one of them.
func (f *ruleFlags) addMarker(text string) error {
	if _, err := object.ParseMarker(strings.TrimSuffix(text, "-")); err != nil {
		return fmt.Errorf("%q is not a marker: %w", text, err)
	}
	f.markers = append(f.markers, text)
	return nil
}

func (f *ruleFlags) changeMarker(text string) error {
	name, remove := strings.CutSuffix(text, "-")
	marker, err := object.ParseMarker(name)
	isKnown := slices.ContainsFunc(slices.Concat(f.reader.Markers, object.DefaultMarkers()), marker.Equal)
	isCovered := slices.ContainsFunc(object.DefaultMarkers(), func(general object.Marker) bool { return general.Covers(marker) })
	switch {
	case err != nil:
		return err
	case !remove:
		f.reader.Markers = append(f.reader.Markers, marker)
		return nil
	case isKnown:
		f.reader.Markers = slices.DeleteFunc(f.reader.Markers, marker.Equal)
	case marker.Manager != "":
		// The hyphen may also be the end of a prefix such as my-operator-, which does not match the name that it exempts.
		f.reader.Markers = append(f.reader.Markers, object.Marker{Manager: marker.Manager + "-"})
	case !isCovered:
		return fmt.Errorf("%q is not a marker; the markers are %v", name, f.reader.Markers)
	}
	f.reader.ExemptMarkers = append(f.reader.ExemptMarkers, marker)
	return nil
}

// check completes the rules from the config file, and from the flags that depend on each other.
func (f *ruleFlags) check() error {
	for _, step := range []func() error{f.applyConfig, f.readKinds, f.resolveKinds, f.resolveGuards, f.resolveMarkers, f.resolveLinks, f.addRules} {
		if err := step(); err != nil {
			return err
		}
	}
	if f.archiveURL.IsSet() {
		f.rules.ArchiveURL = f.archiveURL.String()
	}
	f.rules.Configure(&f.reader)
	f.rules.ByNamespaceLabels, f.rules.NamedNamespaces = f.reader.NamespaceSelector != nil, f.rules.Namespaces
	// An excluded namespace need not be watched, and gleaner may have no rights in it.
	if covered := slices.DeleteFunc(slices.Clone(f.rules.Namespaces), func(name string) bool { return !f.rules.CoversNamespace(name) }); len(covered) > 0 {
		f.rules.Namespaces = covered
	}
	return nil
}

func (f *ruleFlags) resolveKinds() error {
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
		return fmt.Errorf("%s: %w", f.kindsFrom, err)
	}
	if f.rules.Adopt && !f.rules.Kinds.Has(kinds.Service) {
		return errors.New("--adopt changes Services, so --kinds must hold service")
	}
	return checkSettings(&f.rules.Settings, f.rules.Kinds)
}

func (f *ruleFlags) resolveGuards() error {
	f.rules.Guards = f.known.AlwaysGuarded()
	if len(f.guardKinds) == 0 {
		f.rules.Guards = f.rules.Guards.With(kinds.DefaultGuards()...)
	}
	if len(f.guardKinds) == 1 && strings.EqualFold(f.guardKinds[0], "none") {
		return nil
	}
	for _, name := range f.guardKinds {
		versions, err := f.known.Find(name)
		if err == nil {
			err = versions.Compile()
		}
		if err != nil {
			return fmt.Errorf("--guard-kinds: %w", err)
		}
		f.rules.Guards = f.rules.Guards.With(versions...)
	}
	return nil
}

func (f *ruleFlags) resolveMarkers() error {
	f.reader.Markers = object.DefaultMarkers()
	for _, text := range f.markers {
		if err := f.changeMarker(text); err != nil {
			return fmt.Errorf("--managed-marker: %w", err)
		}
	}
	return nil
}

// logWarnings reports what is probably a mistake in the flags or the kind file.
func (f *ruleFlags) logWarnings(log *slog.Logger) {
	for _, warning := range f.warnings {
		log.Warn(warning)
	}
	for _, rule := range f.rules.Links {
		if !slices.ContainsFunc(f.rules.Kinds, rule.AppliesTo) {
			log.Warn("a link or a convention has no effect, because --kinds holds none of the kinds that it applies to", "label", rule.Label,
				"kinds", strings.Join(f.known.Where(rule.AppliesTo).Names(), ","))
		}
	}
	if blind := f.rules.Kinds.Where(func(k *kinds.Kind) bool { return k.Category == kinds.WorkloadCategory && k.Pods == nil }); len(blind) > 0 && f.rules.Features().Archive {
		log.Warn("some kinds do not say how to find their Pods, so their workloads stay if they must be archived; add the key pods to their entries", "kinds", strings.Join(blind.Names(), ","))
	}
	if !f.archiveURL.IsSet() && f.rules.Anywhere(func(s *policy.Settings) bool {
		return s.ArchiveOutcomes == policy.AllOutcomes || (s.SetByRule["archive-outcomes"] != "" && s.ArchiveOutcomes != policy.NoOutcome)
	}) {
		log.Warn("--archive-outcomes (archiveOutcomes) has no effect without --archive, so workloads are deleted without an archive")
	}
	if unused := f.known.Where(func(k *kinds.Kind) bool { return k.FromFile && !f.rules.Kinds.Has(k) }); len(unused) > 0 {
		log.Warn("--kind-file defines kinds that --kinds does not name, so they are left alone", "kinds", strings.Join(unused.Names(), ","))
	}
}
