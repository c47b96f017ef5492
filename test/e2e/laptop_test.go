//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gleaner/test/fixture"
)

func TestReleaseAnswersOnlyThoseWhoMayAsk(t *testing.T) {
	r, image := newRelease(t)
	r.install(image, "namespaces={"+r.work+"}", "persistence.enabled=false", "releaseAccess.createRole=true",
		"replicaCount=2", "dryRun=false")
	r.run("kubectl", "-n", r.home, "create", "rolebinding", "reader", "--role=gleaner-reader", "--user=reader")
	release := "--release=" + r.home + "/gleaner"
	expect := func(want string, args ...string) {
		t.Helper()
		r.await(want+" from gleaner "+strings.Join(args, " "), func() bool {
			output, err := r.try("gleaner", append(args, release)...)
			return strings.Contains(fmt.Sprint(output, err), want)
		})
	}
	expect("live", "status", "--as=reader")
	expect("releaseAccess.createRole", "status", "--as=stranger")
	expect("the Lease was not changed", "pause", "--as=reader")
	r.run("gleaner", "pause", release)

	r.create(fixture.In(r.work, fixture.Service("leaked")))
	expect("leaked", "pending", "--as=reader")
	expect(`"paused": true`, "status", "-o", "json", "--as=reader")
	expect("service/leaked", "plan", "-o", "name", "--as=reader")
	expect("deleting is paused", "explain", "service/leaked", "-n", r.work, "--as=reader")

	r.run("gleaner", "resume", release)
	expect("leaked", "history", "--as=reader")
	expect("job-name: leaked", "restore", "service/leaked", "-n", r.work, "--as=reader")
	r.uninstall()
}
