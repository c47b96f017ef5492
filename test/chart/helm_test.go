package chart

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"gleaner/test/process"
)

// template returns all that helm template prints, including its warnings.
func template(t *testing.T, args ...string) (output string, code int) {
	t.Helper()
	helm, err := process.Tool(t.Context(), "helm")
	if err != nil {
		t.Fatal(err)
	}
	p, err := process.Start(nil, helm, append([]string{"template"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	if code, err = p.Wait(time.Minute); err != nil {
		t.Fatal(err)
	}
	return p.Output(), code
}

func TestChartWorksAsASubchart(t *testing.T) {
	parent := t.TempDir()
	if err := errors.Join(
		os.CopyFS(filepath.Join(parent, "charts/gleaner"), os.DirFS("../../charts/gleaner")),
		os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`{apiVersion: v2, name: platform, version: 1.0.0,
  dependencies: [{name: gleaner, version: "*", alias: jobCleaner, condition: jobCleaner.enabled}]}`), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for enabled, want := range map[string]bool{"true": true, "false": false} {
		output, code := template(t, "ops", parent,
			"--set=global.a=b,jobCleaner.image.repository=example.invalid/gleaner,jobCleaner.enabled="+enabled)
		if code != 0 || strings.Contains(output, `name: "ops-jobcleaner"`) != want {
			t.Errorf("enabled: %s: exit %d: %.500s", enabled, code, output)
		}
	}
	if _, err := Try(t, "enabled: false"); err == nil || !strings.Contains(err.Error(), "condition") {
		t.Errorf("enabled: false without a parent: got %v", err)
	}
}

func TestNoFormOfAValueDrawsAWarning(t *testing.T) {
	for values, want := range map[string]string{
		"keepAtMost.failed=50,keepLast.succeeded=1": "failed: 50",
		"keepAtMost=50,keepLast=1":                  "keepAtMost: 50",
		"convention={tekton,spark}":                 "- tekton",
	} {
		output, code := template(t, "../../charts/gleaner", "--set=image.repository=example.invalid/gleaner,"+values)
		if code != 0 || !strings.HasPrefix(output, "---") || !strings.Contains(output, want) {
			t.Errorf("%s: exit %d: %.500s", values, code, output)
		}
	}
}

func TestCheckGetsNoSidecar(t *testing.T) {
	const asksForSidecars = "{podLabels: {sidecar.istio.io/inject: true, kuma.io/sidecar-injection: enabled}, " +
		"podAnnotations: {linkerd.io/inject: enabled, vault.hashicorp.com/agent-inject: true}}"
	pod := All[batchv1.Job](t, Render(t, asksForSidecars, "--no-hooks=false"), "Job")[0].Spec.Template
	if pod.Labels["sidecar.istio.io/inject"] != "false" || pod.Labels["kuma.io/sidecar-injection"] != "disabled" {
		t.Errorf("the labels are %v", pod.Labels)
	}
	for key, want := range map[string]string{
		"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false",
		"appmesh.k8s.aws/sidecarInjectorWebhook": "disabled", "vault.hashicorp.com/agent-inject": "",
	} {
		if got := pod.Annotations[key]; got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}

func TestServiceMonitorKeepsTheTenantsNamespaceLabel(t *testing.T) {
	type monitor struct {
		Spec struct {
			Endpoints []struct {
				HonorLabels bool `json:"honorLabels"`
			} `json:"endpoints"`
		} `json:"spec"`
	}
	if !All[monitor](t, Render(t, "serviceMonitor: {enabled: true}"), "ServiceMonitor")[0].Spec.Endpoints[0].HonorLabels {
		t.Error("honorLabels is off")
	}
}
