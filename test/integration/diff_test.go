package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"gleaner/internal/report"
	f "gleaner/test/fixture"
	"gleaner/test/manual"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

// diff runs plan --diff on two files, checks its exit code, and returns its output.
func (env *testEnv) diff(old, proposed string, wantCode int, flags ...string) string {
	env.Helper()
	stdout, stderr, code := env.command(slices.Concat(
		[]string{"plan", "--diff", env.configFile(old), "--config", env.configFile(proposed)}, env.scope, flags)...)
	if code != wantCode {
		env.Errorf("%q to %q with %v: exit %d, want %d:\n%s%s", old, proposed, flags, code, wantCode, stdout, stderr)
	}
	return stdout
}

func (env *testEnv) risks(old, proposed string, wantCode int) report.Risks {
	env.Helper()
	var document struct{ Risks report.Risks }
	env.must(json.Unmarshal([]byte(env.diff(old, proposed, wantCode, "--exit-code", "-o", "json")), &document))
	return document.Risks
}

func TestTypoInAKeepRuleIsCaughtInReview(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Labelled(f.Succeeded("run", longAgo), "tier", "prod"))
	env.create(f.Of("run", f.Claim("data")))
	const good = "{dryRun: false, kinds: [job, pvc], rules: [{name: prod, match: {selector: tier=prod}, keep: true}]}"
	typo := strings.Replace(good, "=prod", "=prd", 1)

	env.diff(good, good, 0, "--strict", "--exit-code")
	env.diff(typo, good, 0, "--strict", "--exit-code")
	markdown := env.diff(good, typo, 0)
	t.Log(markdown)
	env.assertContains(markdown, "| prod | yes | matches nothing | 1 | 0 |", "1, with 1.0 GiB", "| data | 1.0 | job/run |")
	if !strings.HasPrefix(markdown, "### Rules") {
		t.Error("the rules do not come first")
	}
	for flags, code := range map[string]int{"--strict": 3, "--exit-code": 4, "--strict --exit-code": 3} {
		if output := env.diff(good, typo, code, strings.Fields(flags)...); output != markdown {
			t.Errorf("%s changes the output to %s", flags, output)
		}
	}
	stdout, _, code := env.command("plan", "-n", env.namespace, "--strict", "--config", env.configFile(typo))
	if code != 3 || !strings.Contains(stdout, "1 to delete now") {
		t.Errorf("exit %d: %s", code, stdout)
	}
}

func TestRuleThatNoLongerKeepsARunningJobIsCaughtInReview(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Labelled(f.Job("run"), "tier", "prod"))
	env.create(f.Labelled(f.Job("trial"), "tier", "staging"))
	const good = "rules: [{name: ours, match: {selector: 'tier in (prod,staging)'}, keep: true}]"
	env.diff(good, strings.Replace(good, "ours", "renamed", 1), 0, "--strict", "--exit-code")
	env.diff(good, strings.Replace(good, "prod", "prd", 1), 4, "--strict", "--exit-code")
	env.assertContains(env.diff(good, good+"\nchangeHold: 0s", 0), "| changeHold ")
}

func TestPullRequestJobOfTheGuide(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Labelled(f.Succeeded("run", longAgo), "tier", "prod"))
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	env.must(yaml.Unmarshal([]byte(manual.Read(t, "docs/guides/team-policies.md").Examples("yaml")[1]), &workflow))
	const pullRequest = `git init -q
for values in "$OLD" "$NEW"; do
  echo "$values" >values.yaml
  git add values.yaml
  git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m values
done
gleaner() { "$GLEANER" "$@"; }
`
	old := "{namespaces: [" + env.namespace + "], rules: [{name: prod, match: {selector: tier=prod}, keep: true}]}"
	typo, removed := strings.Replace(old, "=prod", "=prd", 1), "namespaces: ["+env.namespace+"]"
	for _, c := range []struct {
		proposed, approved, summary string
		code                        int
	}{
		{old, "false", "No object", 0},
		{typo, "true", "matches nothing", 3},
		{removed, "false", "was removed", 4},
		{removed, "true", "was removed", 0},
	} {
		job := exec.CommandContext(t.Context(), "bash", "-ec", pullRequest+workflow.Jobs["review"].Steps[1].Run)
		job.Dir = t.TempDir()
		job.Env = append(process.Environment(), "HOME="+job.Dir, "KUBECONFIG="+env.kubeconfig, "GLEANER="+binary,
			"OLD="+old, "NEW="+c.proposed, "APPROVED="+c.approved, "GITHUB_STEP_SUMMARY=summary", raceOptions)
		if output, _ := job.CombinedOutput(); job.ProcessState.ExitCode() != c.code {
			t.Errorf("%+v: %s: %s", c, job.ProcessState, output)
		}
		summary, err := os.ReadFile(filepath.Join(job.Dir, "summary"))
		env.must(err)
		env.assertContains(string(summary), c.summary)
	}
}

func TestDiffNamesTheRulesThatNoLongerApply(t *testing.T) {
	env := newTestEnv(t, bare)
	for _, team := range []string{"a", "b", "c", "d", "e", "f"} {
		env.create(f.Labelled(f.Job(team), "team", team))
	}
	got := env.risks(`rules:
- {name: narrowed, match: {selector: "team in (a,b)"}, keep: true}
- {name: removed, match: {selector: team=c}, keep: true}
- {name: opened, match: {selector: team=d}, keep: true}
- {name: hidden, match: {selector: team=e}, keep: true}
- {name: same, match: {selector: team=f}, keep: true}`, `rules:
- {name: idle, match: {selector: team=z}}
- {name: narrowed, match: {selector: team=a}, keep: true}
- {name: opened, match: {selector: "team in (d,e)"}}
- {name: hidden, match: {selector: team=e}, keep: true}
- {name: same, match: {selector: team=f}, keep: true}`, 4)
	want := []report.RuleRisk{
		{Name: "narrowed", Keep: true, Problem: report.LosesObjects, Before: 2, After: 1, Lost: 1},
		{Name: "opened", Keep: true, Problem: report.NoLongerKeeps, Before: 1, After: 2},
		{Name: "hidden", Keep: true, Problem: report.Hidden, HiddenBy: "opened", Before: 1, Lost: 1},
		{Name: "removed", Keep: true, Problem: report.Removed, Before: 1, Lost: 1},
		{Name: "idle", Problem: report.MatchesNothing},
	}
	if diff := cmp.Diff(want, got.Rules); diff != "" {
		t.Error(diff)
	}
}

func TestDiffFindsClaimsThatGoOnlyWithSomethingElse(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Owned(f.Claim("owned"), env.create(f.Succeeded("owner", longAgo))))
	pod := env.create(f.Owned(f.FinishedPod("run-0", "run", longAgo), env.create(f.Succeeded("run", longAgo))))
	env.create(f.Owned(f.Claim("scratch"), pod))
	env.create(f.Of("run", f.Claim("linked")))
	const unguarded, nothing = "guardKinds: [none]", "{guardKinds: [none], succeededTTL: never}"
	for _, c := range []struct {
		old, proposed, claims string
		code                  int
	}{
		{"succeededTTL: never", "", "scratch pod/run-0", 4},
		{"", unguarded, "owned job/owner", 4},
		{nothing, unguarded, "owned job/owner scratch pod/run-0", 4},
		// No object's own verdict changes here.
		{unguarded, "{guardKinds: [none], kinds: [job, pvc]}", "linked job/run", 4},
		{unguarded, "", "", 0},
	} {
		var claims []string
		for _, claim := range env.risks(c.old, c.proposed, c.code).Claims {
			claims = append(claims, claim.Name, claim.Follows)
		}
		if got := strings.Join(claims, " "); got != c.claims {
			t.Errorf("%q to %q: the claims are %q, want %q", c.old, c.proposed, got, c.claims)
		}
	}
	// This rule matches nothing that gleaner may delete, but it keeps the claims' owners.
	env.diff("", "rules: [{name: data, match: {kinds: [pvc]}, keep: true}]", 0, "--strict")

	env.forbid(func(r proxy.Request) bool { return r.Resource == "persistentvolumeclaims" })
	env.assertContains(env.diff(nothing, unguarded, 0, "--strict"), "Claims may go unseen")
}

func TestDiffOfSafetySettings(t *testing.T) {
	env := newTestEnv(t, bare)
	env.diff("", "dryRun: false", 0, "--strict", "--exit-code")
	env.create(f.Succeeded("waiting", time.Now()))
	env.assertContains(env.diff("", "dryRun: false", 4, "--strict", "--exit-code"),
		"| dryRun | true | false |", "ends the dry run", "1 would newly go", "stays (dry run)")
	env.diff("dryRun: false", "", 0, "--exit-code")
	env.diff("", "succeededTTL: 23h", 4, "--exit-code")

	got := env.risks("{deleteBudget: 100, guardKinds: [pvc, pod], archive: 's3://logs/a', rules: [{name: a}]}",
		"{deleteRate: 50, guardKinds: [pod], archiveKept: true, rules: [{name: a, archiveOutcomes: none}]}", 0)
	want := []report.SettingChange{
		{Key: "deleteBudget", Before: "100", After: "unlimited"},
		{Key: "deleteRate", Before: "20", After: "50"},
		{Key: "guardKinds", Before: "persistentvolumeclaim, pod", After: "pod"},
		{Key: "archive", Before: "s3://logs/a", After: "none"},
		{Key: "archiveKept", Before: "false", After: "true"},
		{Key: "archiveOutcomes", Rule: "a", Before: "failed", After: "none"},
	}
	if diff := cmp.Diff(want, got.Settings); diff != "" {
		t.Error(diff)
	}
	if got := env.risks("guardKinds: [pvc, pod]", "guardKinds: [Pods, persistentvolumeclaim]", 0); got.Settings != nil {
		t.Errorf("another spelling is a change: %+v", got.Settings)
	}
}
