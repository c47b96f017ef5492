package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

var (
	// additiveFlags are the flags whose values add to the file's. Replacing those could bring into scope what the file protects.
	additiveFlags = []string{"exclude-namespace", "managed-marker"}
	// podOnlyPrefixes are the starts of the flags that describe the release's Pod, and mean nothing outside it.
	podOnlyPrefixes = []string{"store", "listen", "kubeconfig", "context", "leader-elect", "kind-file", "config", "release-port", "as"}
)

// applyConfig reads --config, and sets each flag that the file has a value for and the command line does not.
func (f *ruleFlags) applyConfig() (err error) {
	if f.configPath == "" {
		return nil
	}
	if f.file, err = config.Read(strings.TrimSpace(f.configPath)); err != nil {
		return err
	}
	extra, err := f.extraArgs()
	if err != nil {
		return err
	}
	onCommandLine := map[string]bool{}
	f.flags.VisitAll(func(flag *pflag.Flag) { onCommandLine[flag.Name] = flag.Changed })
	if all, _ := f.flags.GetBool("all-namespaces"); all {
		onCommandLine["namespace"] = true
	}
	ownMarkers := f.markers
	f.markers = nil
	// An absent dryRun takes the chart's default.
	chartDefaults := []config.Value{
		{Flag: "dry-run", Texts: []string{"true"}}, // guard: config-defaults-to-dry-run
	}
	for _, v := range slices.Concat(chartDefaults, f.file.Values, extra) {
		if v.Flag == "dry-run" && len(v.Texts) > 0 {
			f.fileIsDryRun, _ = strconv.ParseBool(v.Texts[0])
		}
		isPodOnly := slices.ContainsFunc(podOnlyPrefixes, func(prefix string) bool { return strings.HasPrefix(v.Flag, prefix) })
		if isPodOnly || f.flags.Lookup(v.Flag) == nil || (onCommandLine[v.Flag] && !slices.Contains(additiveFlags, v.Flag)) {
			continue
		}
		if err := f.set(f.flags, v); err != nil {
			return err
		}
	}
	f.markers = append(f.markers, ownMarkers...)
	return nil
}

// extraArgs returns the flags in the file's extraArgs, which are flags of gleaner run.
func (f *ruleFlags) extraArgs() (values []config.Value, err error) {
	args, flags := f.file.ExtraArgs, pflag.NewFlagSet("extraArgs", pflag.ContinueOnError)
	(&runFlags{}).register(flags)
	(&connectionFlags{}).register(flags)
	err = flags.ParseAll(args.Texts, func(flag *pflag.Flag, text string) error {
		if flag.Name == "kind-file" || flag.Name == "config" {
			f.warnings = append(f.warnings, fmt.Sprintf("--%s in extraArgs names a file in the Pod, and is passed over", flag.Name))
		}
		values = append(values, config.Value{Key: "extraArgs: --" + flag.Name, Flag: flag.Name, Texts: []string{text}, Line: args.Line})
		return nil
	})
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	if err != nil {
		return nil, f.file.Errorf(args.Line, args.Key, "%w", suggestFlag(flags, err))
	}
	return values, nil
}

func (f *ruleFlags) set(flags *pflag.FlagSet, v config.Value) error {
	flag := flags.Lookup(v.Flag)
	own, isOwn := flag.Value.(*value)
	if len(v.Texts) > 1 && (!isOwn || !own.isList) {
		return f.file.Errorf(v.Line, v.Key, "expected one value, and not a list")
	}
	for _, text := range v.Texts {
		// This leaves the flag's Changed as it is, which therefore still says what is on the command line.
		if err := flag.Value.Set(text); err != nil && isOwn {
			return f.file.Errorf(v.Line, v.Key, "%.80q: %w", text, err)
		} else if err != nil {
			return f.file.Errorf(v.Line, v.Key, "%.80q: write true or false", text)
		}
	}
	return nil
}

// addRules builds the file's rules on top of the top-level settings, which must be complete by then.
func (f *ruleFlags) addRules() error {
	if f.file == nil {
		return nil
	}
	for _, written := range f.file.Rules {
		rule := &policy.Rule{}
		flags := f.flagsOfRule(rule)
		rule.Settings = f.rules.Settings
		rule.Rule, rule.SetByRule = written.Name, map[string]string{}
		for _, v := range slices.Concat(written.Match, written.Values) {
			if err := f.set(flags, v); err != nil {
				return err
			}
			rule.SetByRule[v.Flag] = v.Key[strings.LastIndex(v.Key, ".")+1:]
		}
		if err := checkSettings(&rule.Settings, f.rules.Kinds); err != nil {
			return f.file.Errorf(written.Line, "the rule "+written.Name, "%w", err)
		}
		f.rules.Named = append(f.rules.Named, rule)
	}
	return nil
}

// flagsOfRule has a flag for each key of a rule, so that a rule's values are read exactly as the top-level ones are.
func (f *ruleFlags) flagsOfRule(rule *policy.Rule) *pflag.FlagSet {
	flags := pflag.NewFlagSet("rule", pflag.ContinueOnError)
	registerSettings(flags, &rule.Settings)
	flags.BoolVar(&rule.Keep, "keep", false, "")
	flags.Var(globsValue(&rule.Namespaces), "namespace", "")
	flags.Var(selectorValue(&rule.Selector), "selector", "")
	flags.Var(selectorValue(&rule.NamespaceSelector), "namespace-selector", "")
	flags.Var(listValue("kinds", func(name string) error {
		found, err := f.known.Find(name)
		rule.Kinds = rule.Kinds.With(found...)
		return err
	}), "kinds", "")
	return flags
}

// readKinds reads --kind-file or else the config file's customKinds.
func (f *ruleFlags) readKinds() (err error) {
	var warnings []string
	switch {
	case f.kindFile != "":
		f.kindsFrom = "--kind-file: " + f.kindFile
		if f.known, warnings, err = kinds.ReadFile(strings.TrimSpace(f.kindFile)); err != nil {
			return fmt.Errorf("--kind-file: %w", err)
		}
	case f.file != nil:
		f.kindsFrom = f.file.Path + ": customKinds"
		f.known, warnings, err = f.file.Kinds()
	default:
		f.known = kinds.Builtin()
	}
	for _, warning := range warnings {
		f.warnings = append(f.warnings, f.kindsFrom+": "+warning)
	}
	return err
}

// withConfig returns the flags that the same command line would give with another --config.
func withConfig(path string, commandLine map[string][]string) (*ruleFlags, error) {
	other := &ruleFlags{}
	other.register(pflag.NewFlagSet("other", pflag.ContinueOnError))
	other.flags.Bool("all-namespaces", false, "")
	for name, texts := range commandLine {
		for _, text := range texts {
			if other.flags.Lookup(name) != nil {
				if err := other.flags.Set(name, text); err != nil {
					return nil, err
				}
			}
		}
	}
	other.configPath = path
	return other, other.check()
}

// commandLine returns the values of the flags that were given. It must be called before the config file has been applied.
func commandLine(flags *pflag.FlagSet) map[string][]string {
	given := map[string][]string{}
	flags.Visit(func(flag *pflag.Flag) {
		given[flag.Name] = []string{flag.Value.String()}
		if own, isOwn := flag.Value.(*value); isOwn {
			given[flag.Name] = slices.Clone(own.given)
		}
	})
	return given
}
