package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	f "gleaner/test/fixture"
)

const celExample = "../../internal/kinds/testdata/cel.yaml"

func TestSystemFromCELExpressions(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	exp.goes(f.Build("succeeded", "True", longAgo))
	exp.goes(f.Build("failed", "False", longAgo))
	exp.stays(f.Build("running", "Unknown", longAgo))
	exp.stays(f.CIBuild.New("new"))
	exp.stays(f.Set(f.Build("release", "True", longAgo), "spec.release", "true"))
	broken := exp.stays(f.Set(f.Build("broken", "True", longAgo), "spec.ttlSeconds", "soon"))
	uploading := exp.stays(f.Labelled(f.Build("uploading", "True", longAgo), "ci.example.com/upload", "pending"))
	g := exp.runAndCheck("--kind-file", celExample, "--kinds=build,service")
	exp.assertContains(exp.explain("build/uploading"), "keep (held)", "The build's artifacts have not been uploaded.")
	exp.assertContains(exp.explain("build/broken"), "keep (bad-expression)", "ownTTL")

	exp.must(exp.annotate(broken, "changed", "again"))
	exp.must(exp.plane.Patch(t.Context(), uploading, `{"metadata":{"labels":null}}`))
	exp.awaitGone(uploading)
	if warnings := g.logged("keeping an object on which a CEL expression"); len(warnings) != 1 {
		t.Errorf("want one warning, got %v", warnings)
	}
}

func TestPlanWarnsOfAFieldThatNoObjectHas(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	example, err := os.ReadFile(celExample)
	env.must(err)
	plan := func(old, replacement string, wantCode int) string {
		file := filepath.Join(env.dir, "kinds.yaml")
		env.must(os.WriteFile(file, []byte(strings.Replace(string(example), old, replacement, 1)), 0o600))
		_, stderr, code := env.command("plan", "-n", env.namespace, "--kinds=build", "--kind-file", file)
		if code != wantCode {
			t.Errorf("plan exited with %d: %s", code, stderr)
		}
		return stderr
	}
	if warnings := plan("status.conditions", "status.conditons", 0); warnings != "" {
		t.Errorf("with no objects: %s", warnings)
	}
	env.create(f.CIBuild.New("new"))
	env.create(f.Build("done", "True", longAgo))
	if warnings := plan("", "", 0); warnings != "" {
		t.Errorf("with no typo: %s", warnings)
	}
	env.assertContains(plan("status.conditions", "status.conditons", 0), "typo", "[status.conditons]")
	env.assertContains(plan("object.status.conditions.exists",
		"has(object.status) && object.?status['Conditions'].value().exists", 0), "[status.Conditions]")
	env.assertContains(plan(`cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')"`,
		"{field: status.phse, values: [Done]}", 0), "[status.phse]")
	env.assertContains(plan("object.status.completionTime", "objct.status.completionTime", 2), "line 11",
		"undeclared reference")
}
