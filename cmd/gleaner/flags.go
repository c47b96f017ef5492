package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/admin/release"
	"gleaner/internal/archive/sink"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
)

// This file holds the flags that several commands share, other than the settings of package config.

const queryHelp = `

With --release or $GLEANER_RELEASE, the command asks that Helm release. Otherwise it asks the daemon
that holds --store, over a socket beside that file. If no daemon is running, it reads the file.`

func releaseFlag(flags *pflag.FlagSet, source *admin.Source) {
	flags.Var(config.One("namespace/name", &source.Release, release.ParseName), "release",
		"Ask the leader of this Helm release, through a port-forward. It answers by its own settings. "+
			"The default is $"+releaseVariable)
}

func sourceFlags(flags *pflag.FlagSet, source *admin.Source) {
	releaseFlag(flags, source)
	flags.Var(config.One("file", &source.Store, config.AsTyped), "store", config.Help("store"))
	overrideRelease(flags, "store")
}

func archiveFlag(flags *pflag.FlagSet, source *admin.Source) {
	flags.Var(config.One("url", &source.Archive, sink.ParseURL), "archive",
		"Read this archive, which is file:///FOLDER or s3://BUCKET/PREFIX. No cluster and no daemon is needed")
	flags.Var(config.Choice(&source.ArchiveAddressing, "auto", "path", "virtual"), "archive-addressing",
		config.Help("archive-addressing"))
	overrideRelease(flags, "archive")
}

// policyFlags adds the settings by which a command decides without a release.
func policyFlags(flags *pflag.FlagSet) *config.Flags {
	settings := config.PolicyFlags(flags)
	overrideRelease(flags, "config", "archive")
	return settings
}

// outputFlag takes the first format as its default.
func outputFlag(flags *pflag.FlagSet, into *string, formats ...string) {
	flags.VarP(config.Choice(into, formats...), "output", "o", "The output format")
}

// allNamespacesFlag takes kubectl's -A. It changes something only beside a config file that names namespaces.
func allNamespacesFlag(command *cobra.Command) {
	command.Flags().BoolP("all-namespaces", "A", false,
		"All namespaces. This is the default, unless a config file names some")
	command.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}

// listFlags are the flags of pending and history.
func listFlags(command *cobra.Command, source *admin.Source, request *admin.Request, format *string, more ...string) {
	flags := command.Flags()
	sourceFlags(flags, source)
	flags.VarP(config.Namespaces(&request.Namespaces), "namespace", "n", "Only these namespaces")
	allNamespacesFlag(command)
	flags.Var(config.Kinds(&request.Kinds), "kinds", "Only these kinds")
	outputFlag(flags, format, append([]string{"table", "wide", "json", "yaml"}, more...)...)
	command.Flag("output").Usage += ". wide adds each verdict's message to the table"
}

// flagsOtherThan returns the flags that were given, apart from the named ones and those that find the cluster.
func flagsOtherThan(command *cobra.Command, names ...string) (others []string) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(names, flag.Name) && command.Root().PersistentFlags().Lookup(flag.Name) == nil {
			others = append(others, "--"+flag.Name)
		}
	})
	return others
}

// target is the KIND/NAME and -n of the commands that are about one object.
type target struct {
	source  *admin.Source
	request admin.Request
}

func newTarget(flags *pflag.FlagSet, source *admin.Source) *target {
	t := &target{source: source}
	sourceFlags(flags, source)
	flags.VarP(config.Namespaces(&t.request.Namespaces), "namespace", "n",
		"The object's namespace. The default is the kubeconfig context's")
	return t
}

// nameObject puts KIND/NAME, or KIND NAME, into a request.
func nameObject(r *admin.Request, args []string) error {
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind, name = strings.TrimSpace(kind), strings.TrimSpace(name)
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return errors.New("name one object as KIND/NAME, such as job/train")
	}
	// Only a Role's and a RoleBinding's name can hold a capital.
	if !spells(kind, kinds.Role, kinds.RoleBinding) {
		name = strings.ToLower(name)
	}
	r.Kinds, r.Name = []string{kind}, name
	if spells(kind, kinds.Namespace) {
		// gleaner files a Namespace under its own name. As in kubectl, -n then means nothing.
		r.Namespaces = []string{name}
	}
	return nil
}

// spells reports whether typed is a name of one of the kinds.
func spells(typed string, oneOf ...*kinds.Kind) bool {
	_, err := kinds.Set(oneOf).Find(typed)
	return err == nil
}

func (t *target) check(args []string) error {
	if err := nameObject(&t.request, args); err != nil {
		return err
	}
	if len(t.request.Namespaces) == 0 {
		// With no kubeconfig, the store can still be asked about the default namespace.
		namespace, _ := t.source.Connection.Namespace()
		t.request.Namespaces = []string{cmp.Or(namespace, "default")}
	}
	if len(t.request.Namespaces) > 1 {
		return errors.New("--namespace must name one namespace here")
	}
	return t.source.Check()
}

func (t *target) kind() string { return t.request.Kinds[0] }

func (t *target) String() string {
	if spells(t.kind(), kinds.Namespace) {
		return t.kind() + "/" + t.request.Name
	}
	return t.kind() + "/" + t.request.Name + " -n " + t.request.Namespaces[0]
}
