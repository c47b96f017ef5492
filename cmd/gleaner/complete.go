package main

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
)

// completionTimeout is how long a key press may wait for a cluster, a release or an archive.
const completionTimeout = 3 * time.Second

// targets says what a command's KIND/NAME can be.
type targets struct {
	takes   func(*kinds.Kind) bool
	finders []admin.Finder
	// inAllNamespaces is whether the command looks in all namespaces without -n.
	inAllNamespaces bool
}

func targetsByCommand() map[string]targets {
	anyKind := func(*kinds.Kind) bool { return true }
	inHistory := []admin.Finder{(*admin.Source).InHistory}
	archived := targets{takes: (*kinds.Kind).IsWorkload, finders: []admin.Finder{(*admin.Source).InArchive}}
	return map[string]targets{
		"explain": {takes: anyKind, finders: append(inHistory, (*admin.Source).InCluster)},
		"history": {takes: anyKind, finders: inHistory, inAllNamespaces: true},
		"restore": {takes: (*kinds.Kind).Restorable, finders: inHistory},
		"logs":    archived,
		"show":    archived,
	}
}

func addCompletions(root *cobra.Command, source *admin.Source) {
	c, byCommand := completer{source}, targetsByCommand()
	for _, command := range root.Commands() {
		command.ValidArgsFunction = cobra.NoFileCompletions
		if t, found := byCommand[command.Name()]; found {
			command.ValidArgsFunction = c.target(t)
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			switch v, ok := flag.Value.(*config.Value); {
			case !ok || v.Type() == "file":
			case flag.Name == "namespace" || flag.Name == "exclude-namespace":
				_ = command.RegisterFlagCompletionFunc(flag.Name, inList(c.namespaces))
			case v.Type() == "kinds":
				_ = command.RegisterFlagCompletionFunc(flag.Name, inList(func(*cobra.Command) []string { return v.Choices }))
			default:
				choices := cobra.FixedCompletions(v.Choices, cobra.ShellCompDirectiveNoFileComp)
				_ = command.RegisterFlagCompletionFunc(flag.Name, choices)
			}
		})
	}
}

// inList completes the last item of a list with commas.
func inList(choices func(*cobra.Command) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		for _, choice := range choices(command) {
			if strings.HasPrefix(earlier+choice, typed) && !slices.Contains(strings.Split(earlier, ","), choice) {
				offers = append(offers, earlier+choice)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// completer asks the source that the command itself would ask, going by the flags that have been typed so far.
type completer struct{ source *admin.Source }

func (c completer) find(command *cobra.Command, request admin.Request, finders ...admin.Finder) []string {
	c.source.Log = slog.New(slog.DiscardHandler)
	if _, err := applyReleaseVariable(command.Flags()); err != nil || c.source.Check() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	return c.source.Complete(ctx, request, finders...)
}

func (c completer) namespaces(command *cobra.Command) []string {
	return c.find(command, admin.Request{}, (*admin.Source).Namespaces)
}

// target completes KIND/NAME, and KIND NAME.
func (c completer) target(t targets) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		kind, name, hasKind := strings.Cut(strings.Join(append(args, typed), "/"), "/")
		if !hasKind {
			offers = kindsStartingWith(kind, c.source.Known.Where(t.takes))
			return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		if !strings.Contains(name, "/") {
			request := admin.Request{Kinds: []string{kind}, Namespaces: c.scope(command, t, kind), Name: name}
			for _, found := range c.find(command, request, t.finders...) {
				offers = append(offers, strings.TrimSuffix(typed, name)+found)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// kindsStartingWith offers a short name only if the kind's full name does not fit.
func kindsStartingWith(typed string, known kinds.Set) (offers []string) {
	for _, kind := range known {
		names := append([]string{kind.Name}, kind.Aliases...)
		i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, typed) })
		if i >= 0 && !slices.Contains(offers, names[i]+"/") {
			offers = append(offers, names[i]+"/")
		}
	}
	return offers
}

// scope returns the namespaces in which the command would look for an object of the kind. It returns none for all.
func (c completer) scope(command *cobra.Command, t targets, kind string) (namespaces []string) {
	found, _ := c.source.Known.Find(kind)
	if len(found) > 0 && found[0].ClusterScoped {
		return nil
	}
	if flag := command.Flag("namespace"); flag.Changed {
		_ = config.Namespaces(&namespaces).Set(flag.Value.String())
		return namespaces
	}
	if t.inAllNamespaces && !c.source.Archive.IsSet() {
		return nil
	}
	own, _ := c.source.Connection.Namespace()
	return []string{cmp.Or(own, "default")}
}
