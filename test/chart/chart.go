// Package chart renders the Helm chart for tests. It talks to no cluster.
package chart

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"gleaner/test/process"
)

// Everything is the helm flag for a values file that sets every gleaner flag and enables every feature.
const Everything = "--values=test/chart/testdata/everything.yaml"

// Release holds the objects that helm template rendered.
type Release []*unstructured.Unstructured

// Try renders the release "gleaner" in the namespace "ops". values is YAML, and flags are extra flags for helm.
// It leaves the hooks out, unless the flags hold --no-hooks=false.
func Try(t *testing.T, values string, flags ...string) (Release, error) {
	t.Helper()
	helm, err := process.Tool(t.Context(), "helm")
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := errors.Join(err, os.WriteFile(file, []byte(values), 0o600)); err != nil {
		t.Fatal(err)
	}
	output, err := process.Run(t.Context(), helm, slices.Concat(
		[]string{"template", "--no-hooks", "--name-template=gleaner", "charts/gleaner", "--namespace=ops",
			"--set=image.repository=example.invalid/gleaner"}, flags, []string{"--values", file})...)
	var release Release
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(output)); err == nil; {
		o := &unstructured.Unstructured{}
		err = decoder.Decode(&o.Object)
		if o.Object != nil {
			release = append(release, o)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return release, err
}

// Render is like Try, but fails the test if the chart does not render.
func Render(t *testing.T, values string, flags ...string) Release {
	t.Helper()
	release, err := Try(t, values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

// All returns the objects of the given kinds, converted to type T.
func All[T any](t *testing.T, release Release, kinds ...string) (all []T) {
	t.Helper()
	for _, o := range release {
		if slices.Contains(kinds, o.GetKind()) {
			var typed T
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed); err != nil {
				t.Fatal(err)
			}
			all = append(all, typed)
		}
	}
	return all
}

// Deployment returns gleaner's Deployment.
func (r Release) Deployment(t *testing.T) appsv1.Deployment {
	t.Helper()
	return All[appsv1.Deployment](t, r, "Deployment")[0]
}

// Args returns the arguments of gleaner's container.
func (r Release) Args(t *testing.T) []string {
	t.Helper()
	return r.Deployment(t).Spec.Template.Spec.Containers[0].Args
}

// Config returns the file that gleaner's container gets as --config.
func (r Release) Config(t *testing.T) string {
	t.Helper()
	for _, m := range All[corev1.ConfigMap](t, r, "ConfigMap") {
		if text, found := m.Data["values.yaml"]; found {
			return text
		}
	}
	t.Fatal("no ConfigMap holds values.yaml")
	return ""
}

// Alert is one rule of the PrometheusRule.
type Alert struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Alerts renders the alerts for the Prometheus job "ops/gleaner". Each of values is "KEY: VALUE" for prometheusRule.
func Alerts(t *testing.T, values ...string) []Alert {
	t.Helper()
	type rule struct {
		Spec struct {
			Groups []struct {
				Rules []Alert `json:"rules"`
			} `json:"groups"`
		} `json:"spec"`
	}
	release := Render(t, "prometheusRule: {enabled: true, "+strings.Join(values, ", ")+"}")
	return All[rule](t, release, "PrometheusRule")[0].Spec.Groups[0].Rules
}
