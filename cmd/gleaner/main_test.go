package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// call runs gleaner with a kubeconfig that does not exist, so that no request can be sent.
func call(t *testing.T, args ...string) (output string, code int) {
	var out strings.Builder
	code = execute(t.Context(), append([]string{"--kubeconfig", filepath.Join(t.TempDir(), "absent")}, args...), &out,
		&out)
	return out.String(), code
}

func TestBadFlagExitsWith2AndNamesItselfAndAGoodValue(t *testing.T) {
	for flag, good := range map[string]string{
		"--succeeded-ttl=30": "30m", "--failed-ttl=1M": "30d", "--failed-ttl=-1h": "never", "--orphan-grace=0": "30m",
		"--delete-rate=0": "unlimited", "--delete-rate=NaN": "20", "--delete-rate=inf": "unlimited",
		"--delete-budget=0": "1000", "--delete-budget=1.5": "1000",
		"--workers=0": "1 to", "--kinds=daemonset": "endpointslice", "--kinds=": "leave the flag out",
		"--namespace=":    "leave the flag out",
		"--namespace=a/b": "team-a", "--exclude-namespace=prod-.*": "prod-*", "--exclude-namespace=[": "prod-*",
		"--exclude-namespace=a b": "prod-*",
		"--selector=a b":          "team=ml", "--namespace-selector==": "team=ml", "--allow-owner=batch/v1": "CronJob.batch",
		"--managed-marker=a b": "example.com/managed", "--managed-marker=typo-": "helm.sh/hook", "--listen=8080": ":8080",
		"--listen=:99999":  ":8080",
		"--log-format=xml": "json", "--log-level=loud": "debug", "--leader-elect-lease-duration=10500ms": "15s",
		"--leader-elect-retry-period=9s":   "2s",
		"--leader-elect-resource-name=a/b": "gleaner",
	} {
		name, _, _ := strings.Cut(flag, "=")
		if output, code := call(t, "run", flag); code != 2 || !strings.Contains(output, name) ||
			!strings.Contains(output, good) {
			t.Errorf("%s: exit %d: %s", flag, code, output)
		}
	}
}

func TestStrayArgumentIsRefused(t *testing.T) {
	for _, args := range [][]string{{"run", "--dry-run", "false"}, {"plan", "batch"}, {"rn"}} {
		if output, code := call(t, args...); code != 2 {
			t.Errorf("%v: exit %d: %s", args, code, output)
		}
	}
}

func load(args ...string) (*config.Compiled, error) {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := config.DaemonFlags(set)
	new(config.Connection).Register(set)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	return flags.Load()
}

func parse(t *testing.T, args ...string) *config.Compiled {
	t.Helper()
	c, err := load(args...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	f := parse(t, "--kinds= Jobs, SVC,", "--kinds=job", "-n", "Team-A, b", "-n", "c", "--exclude-namespace=C",
		"--succeeded-ttl", " 1D12H ",
		"--managed-marker=example.com/x,helm.sh/hook-, Team = ML ,Manager:Acme,manager:my-,manager:hashicorp-",
		"--delete-budget=1e+06", "--log-level=WARN", "-l", "a=b", "-l", "c")
	for name, ok := range map[string]bool{
		"kinds":      slices.Equal(f.Policy.Kinds, kinds.Set{kinds.Job, kinds.Service}),
		"namespaces": slices.Equal(f.Policy.Namespaces, []string{"team-a", "b"}),
		"TTL":        f.Policy.SucceededTTL == 36*time.Hour,
		"markers": strings.HasSuffix(fmt.Sprint(f.Reader.Markers),
			" example.com/x team=ML manager:Acme manager:my-]") && len(f.Reader.Markers) == len(object.DefaultMarkers())+2,
		"budget":   f.DeleteBudget == 1e6,
		"level":    f.Run.LogLevel == "warn",
		"selector": f.Reader.Selector.String() == "a=b,c",
	} {
		if !ok {
			t.Errorf("%s misread: %+v", name, f)
		}
	}
}

func TestExcludingEveryNamedNamespaceDoesNotMeanAll(t *testing.T) {
	if f := parse(t, "-n", "a", "--exclude-namespace=a"); f.Policy.CoversNamespace("a") || f.Policy.CoversNamespace("b") {
		t.Errorf("the scope is %+v", f.Policy.Scope)
	}
}

func TestCompletion(t *testing.T) {
	var out strings.Builder
	if code := execute(t.Context(), []string{"__complete", "plan", "--kinds", ""}, &out, os.Stderr); code != 0 ||
		!strings.Contains(out.String(), "endpointslice\n") {
		t.Errorf("exit %d: %s", code, out.String())
	}
}

func TestPluginsHelpSaysKubectl(t *testing.T) {
	var out strings.Builder
	root := newRoot()
	nameAsPlugin(root)
	root.SetOut(&out)
	root.SetArgs([]string{"pause", "--help"})
	if err := root.Execute(); err != nil || strings.Count(out.String(), "kubectl gleaner pause") != 2 {
		t.Errorf("%v: %s", err, out.String())
	}
}

func TestReleaseIsNotMixedWithLocalSettings(t *testing.T) {
	for want, args := range map[string][]string{
		"NAMESPACE/NAME":   {"status", "--release=gleaner"},
		"name the Helm":    {"pause"},
		"but not both":     {"history", "--release=a/b", "--store=x"},
		"its own settings": {"plan", "--release=a/b", "--succeeded-ttl=1h"},
	} {
		if output, code := call(t, args...); code != 2 || !strings.Contains(output, want) {
			t.Errorf("%v: exit %d: %s", args, code, output)
		}
	}
}

func TestMarkerThatAVerdictNamesCanBeExempted(t *testing.T) {
	created := fixture.Job("a")
	created.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "Batch-Operator",
		FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:template":{"f:spec":{"f:containers":{}}}}}`)}}
	for _, job := range []fixture.Object{created, fixture.Labelled(fixture.Job("a"), "app.kubernetes.io/managed-by",
		"Kratix"), fixture.Labelled(fixture.Job("a"), "tanka.dev/environment", "x")} {
		markerWith := func(args ...string) string {
			o, err := parse(t, args...).Reader.Read(kinds.Job, job)
			if err != nil {
				t.Fatal(err)
			}
			return o.Marks().Managed
		}
		marker := markerWith()
		exempted, otherExempted := markerWith("--managed-marker="+marker+"-"),
			markerWith("--managed-marker=manager:other-operator-,app.kubernetes.io/managed-by=other-")
		if marker == "" || exempted != "" || otherExempted != marker {
			t.Errorf("the marker is %q; once it is exempted, %q; once others are, %q", marker, exempted, otherExempted)
		}
	}
}
