package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

const archivedHelp = `

Name the archive with --archive, or let an installed gleaner read it with --release. If several workloads
have had the name, the one that was created last is chosen, unless --uid names another.`

// archivedFlags are the flags of logs and show.
type archivedFlags struct {
	target
	namespaces []string
	request    admin.Request
}

func newLogsCommand(connection *connectionFlags) *cobra.Command {
	f := &archivedFlags{request: admin.Request{Topic: admin.Logs}}
	command := f.command(connection, &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print the archived logs of a deleted workload",
		Long:  "Print the log of each container of a workload's Pods. If there are several, each has a heading." + archivedHelp,
		Example: `  gleaner logs job/train -n batch --archive s3://logs/gleaner
  gleaner logs job/train -n batch -c main --previous --release gleaner/gleaner`,
	}, f.logs)
	command.Flags().VarP(nameValue(&f.request.Filter.Container), "container", "c", "Print only the logs of this container")
	command.Flags().Var(nameValue(&f.request.Filter.Pod), "pod", "Print only the logs of this Pod")
	command.Flags().BoolVarP(&f.request.Filter.Previous, "previous", "p", false, "Print the run before a container's last restart")
	return command
}

func newShowCommand(connection *connectionFlags) *cobra.Command {
	f, format := &archivedFlags{request: admin.Request{Topic: admin.Manifest}}, ""
	command := f.command(connection, &cobra.Command{
		Use:     "show KIND/NAME",
		Short:   "Print the archived manifest of a deleted workload",
		Long:    "Print a workload's manifest with its status, as it was before gleaner deleted the workload." + archivedHelp,
		Example: "  gleaner show job/train -n batch --archive s3://logs/gleaner",
	}, func(command *cobra.Command) error { return f.show(command, format) })
	command.Flags().VarP(choiceValue(&format, "yaml", "yaml", "json"), "output", "o", "The output format")
	return command
}

// nameValue is for the names that Kubernetes writes in lower case.
func nameValue(into *string) *value {
	return newValue("name", "", func(text string) error {
		*into = strings.ToLower(text)
		return nil
	})
}

func (f *archivedFlags) command(connection *connectionFlags, command *cobra.Command, work func(*cobra.Command) error) *cobra.Command {
	f.connection = connection
	command.RunE = runE(func(_ *cobra.Command, args []string) error { return f.check(args, f.namespaces) }, work)
	f.registerArchive(command.Flags())
	f.register(command.Flags())
	command.Flags().VarP(namespacesValue(&f.namespaces), "namespace", "n", "The workload's namespace. The default is the kubeconfig context's")
	uid := nameValue(&f.request.UID)
	uid.kind = "uid"
	command.Flags().Var(uid, "uid", "The UID of the workload, as gleaner history -o json gives it")
	return command
}

func (f *archivedFlags) read(command *cobra.Command, take func(data []byte) bool) error {
	yield := func(r admin.Response) bool {
		if r.Warning != "" {
			_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner:", report.Printable(r.Warning))
		}
		return r.Data == nil || take(r.Data)
	}
	if found, err := kinds.Builtin().Find(f.kind); err == nil && found[0].Category != kinds.WorkloadCategory {
		return usage{fmt.Errorf("only workloads are archived, and a %s is not a workload; try gleaner restore", found[0].Kind)}
	}
	f.request.Kinds, f.request.Namespaces, f.request.Name = []string{f.kind}, []string{f.namespace}, f.name
	if f.archive.IsSet() {
		from, err := archive.Open(command.Context(), f.archive)
		if err != nil {
			return err
		}
		return admin.FromArchive(command.Context(), from, kinds.Builtin(), f.request, yield)
	}
	fromFile, err := f.ask(command, kinds.Builtin(), f.request, yield)
	if fromFile && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, admin.ErrNoArchive)) {
		return usage{admin.ErrNoArchive}
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// logs gives a pipe or a file the exact bytes, but does not let a tenant's log control a terminal.
func (f *archivedFlags) logs(command *cobra.Command) error {
	out := command.OutOrStdout()
	if isTerminal(out) {
		safe := report.ForTerminal(out)
		defer func() { _ = safe.Close() }()
		out = safe
	}
	var writeErr error
	err := f.read(command, func(data []byte) bool {
		_, writeErr = out.Write(data)
		return writeErr == nil
	})
	return cmp.Or(writeErr, err)
}

func (f *archivedFlags) show(command *cobra.Command, format string) error {
	var manifest []byte
	err := f.read(command, func(data []byte) bool {
		manifest = data
		return true
	})
	if err == nil {
		manifest, err = report.Manifest(manifest, format)
	}
	if err == nil {
		_, err = command.OutOrStdout().Write(manifest)
	}
	return err
}
