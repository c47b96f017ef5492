//go:build e2e

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gleaner/test/fixture"
)

// This is the incident of docs/operations/incident.md, in its order. With -v it prints what an operator would see.
func TestMistakenRuleIsCaughtHeldAndUndone(t *testing.T) {
	r, image := newRelease(t)
	values := func(tier string) string {
		file := r.TempDir() + "/values.yaml"
		r.must(os.WriteFile(file, []byte("{dryRun: false, changeHold: 15m, namespaces: ["+r.work+"], kinds: [job, service], "+
			"succeededTTL: 2s, orphanGrace: 2s, "+
			"rules: [{name: production, match: {selector: tier="+tier+"}, keep: true}]}"), 0o600))
		return file
	}
	good, typo, release := values("prod"), values("prd"), "--release="+r.home+"/gleaner"
	upgrade := func(file string) string {
		return r.run("helm", "-n", r.home, "upgrade", "gleaner", "charts/gleaner", "--wait", "--values", file,
			"--set", image+",logFormat=json,persistence.enabled=false")
	}
	awaitStatus := func(want string) {
		var status string
		r.await("the status to say "+want, func() bool {
			status, _ = r.try("gleaner", "status", release)
			return strings.Contains(status, want)
		})
		r.Log(status)
	}
	// Without persistence, each new Pod also shows that the hold needs no store.
	r.install(image, "namespaces={"+r.work+"}", "persistence.enabled=false")
	r.create(fixture.Labelled(r.scriptJob("billing", 0, "true"), "tier", "prod"))
	r.create(fixture.In(r.work, fixture.Labelled(fixture.Service("billing"), "tier", "prod")))
	r.create(r.scriptJob("scratch", 0, "true"))
	r.run("kubectl", "-n", r.work, "wait", "--for=condition=complete", "--timeout=3m", "job", "--all")
	production := []string{"job.batch/billing", "service/billing"}
	isAllThatIsLeft := func() bool { return slices.Equal(r.remaining("jobs,services"), production) }

	upgrade(good)
	awaitStatus("1 object will go then (job: 1)")
	r.run("gleaner", "resume", release)
	r.await("the first policy to delete its Job", isAllThatIsLeft)

	for flag, want := range map[string]int{"--strict": 3, "--exit-code": 4} {
		output, err := r.try("gleaner", "plan", "--config", typo, "--diff", good, flag)
		if exit, exited := errors.AsType[*exec.ExitError](err); !exited || exit.ExitCode() != want {
			r.Errorf("the review with %s should exit with %d: %v", flag, want, err)
		}
		r.Log(output)
	}

	r.Log(upgrade(typo))
	awaitStatus("1 object will go then (job: 1)")
	r.run("helm", "-n", r.home, "rollback", "gleaner", "--wait")
	r.create(r.scriptJob("after-the-rollback", 0, "true"))
	r.await("the old policy to delete again", isAllThatIsLeft)

	// This time nobody stops it.
	upgrade(typo)
	awaitStatus("1 object will go then (job: 1)")
	r.run("gleaner", "resume", release)
	r.await("production to be deleted", func() bool { return len(r.remaining("jobs,services")) == 0 })
	r.run("gleaner", "pause", release)
	r.Log(r.run("gleaner", "history", "--since=1h", release))
	list := r.TempDir() + "/restore.yaml"
	r.must(os.WriteFile(list, []byte(r.run("gleaner", "restore", "--since=1h", "-n", r.work, release)), 0o600))
	r.run("kubectl", "apply", "--filename", list)
	r.run("helm", "-n", r.home, "rollback", "gleaner", "--wait")
	awaitStatus("nothing will be due by then")
	r.run("gleaner", "resume", release)
	if left := r.remaining("jobs,services"); !slices.Equal(left, production[1:]) {
		r.Errorf("after the restore, want the Service; got %v", left)
	}
	r.uninstall()
}
