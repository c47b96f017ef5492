// Command gleaner removes what batch work leaves behind in a Kubernetes cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl takes must work here too

	"gleaner/internal/admin"
	"gleaner/internal/report"
)

// version is set by the linker in a release.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// failure is an error in the work, as opposed to one in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usage is an error in the command line that only the work could find.
type usage struct{ error }

// execute returns the exit code: 1 if the work failed, 2 if the command line is wrong, or that of a finding.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	readEnvironment(root)
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "kubectl-gleaner":
		nameAsPlugin(root)
	case "kubectl_complete-gleaner":
		// kubectl runs the program of this name to complete the plugin's command line.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(report.Escaped(stderr), "gleaner:", err)
	if found, isFinding := errors.AsType[finding](err); isFinding {
		return found.code
	}
	if errors.As(err, new(failure)) && !errors.As(err, new(usage)) && !errors.As(err, new(admin.KindError)) {
		return 1
	}
	_, _ = fmt.Fprintf(stderr, "See '%s --help'.\n", command.CommandPath())
	return 2
}

// runE separates checking the command line, which sends no request, from the work.
func runE(check func(args []string) error, work func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := check(args); err != nil {
			return err
		}
		if err := work(command); err != nil {
			return failure{err}
		}
		return nil
	}
}

// nameAsPlugin has the help say kubectl gleaner.
func nameAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl gleaner"}
	for _, command := range append(root.Commands(), root) {
		command.Example = strings.ReplaceAll(command.Example, "  gleaner ", "  kubectl gleaner ")
	}
}

// warningLog is the log of a command that is not the daemon.
func warningLog(command *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
