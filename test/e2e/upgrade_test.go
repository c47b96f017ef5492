//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func TestValueThatGleanerRefusesFailsTheUpgradeAndLeavesThePod(t *testing.T) {
	r, image := newRelease(t)
	r.install(image, "namespaces={"+r.work+"}", "persistence.enabled=false")
	pod := func() string {
		return r.run("kubectl", "-n", r.home, "get", "pods", "--selector=app.kubernetes.io/name=gleaner", "--output=name")
	}
	before := pod()
	upgrade := []string{"-n", r.home, "upgrade", "gleaner", "charts/gleaner", "--reuse-values", "--wait", "--set"}
	output, err := r.try("helm", append(upgrade, "rules[0].name=ci,rules[0].succeedeTTL=1h")...)
	if err == nil {
		t.Fatalf("the upgrade passed: %s", output)
	}
	log := output + err.Error()
	if !strings.Contains(log, "the nearest is rules[0].succeededTTL") || pod() != before {
		t.Errorf("the Pod was %s and is %s; the check said: %s", before, pod(), log)
	}
	r.run("helm", append(upgrade, "rules[0].name=ci,rules[0].succeededTTL=1 hour")...)
	r.uninstall()
}
