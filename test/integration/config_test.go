package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
	"gleaner/internal/report"
	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// configFile returns the path of a new file that holds text.
func (env *testEnv) configFile(text string) string {
	path := filepath.Join(env.TempDir(), "values.yaml")
	env.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (env *testEnv) deadlineOn(o f.Object) string {
	env.Helper()
	live := env.get(o)
	if live == nil {
		env.Fatalf("%s was deleted", f.Describe(o))
		return ""
	}
	return live.GetAnnotations()[object.DeleteAtKey]
}

func TestRulesDecideAndAreNamed(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	config := exp.configFile(`
dryRun: false
kinds: [job, service, pod]
rules:
  - {name: airflow, match: {kinds: [pod], selector: dag_id}}
  - {name: other-pods, match: {kinds: [pod]}, keep: true}
  - {name: ml, match: {selector: pipeline}, groupBy: pipeline, keepAtMost: {succeeded: 1}, maxTTL: 1d}
`)
	ofPipeline := func(name string, at time.Time) f.Object { return f.Labelled(f.Succeeded(name, at), "pipeline", "p") }
	exp.goes(f.Labelled(f.FinishedPod("task", "", longAgo), "dag_id", "d"))
	exp.stays(f.FinishedPod("other", "", longAgo))
	exp.stays(ofPipeline("newest", time.Now()))
	exp.goes(ofPipeline("older", time.Now().Add(-time.Hour)))
	exp.goes(f.Annotated(ofPipeline("hoarded", longAgo), "gleaner/ttl", "never"))
	exp.stays(f.Succeeded("no-rule", time.Now().Add(-time.Hour)))

	var explained report.Item
	explanation := exp.output("explain", "pod/other", "-n", exp.namespace, "--config", config, "-o", "json")
	exp.must(json.Unmarshal([]byte(explanation), &explained))
	if explained.Rule != "other-pods" || explained.Reason != "keep-rule" {
		t.Errorf("explain says %+v", explained)
	}
	g := exp.runAndCheck("--config", config)
	g.awaitMetric(2, "gleaner_rule_deletions_total", "rule=ml")
	history := map[string]string{}
	for _, item := range exp.items("history", "--store", exp.store, "--kinds=job,pod") {
		history[item.Name] = item.Rule + " " + item.Reason
	}
	want := map[string]string{"task": "airflow succeeded", "older": "ml over-limit", "hoarded": "ml max-ttl"}
	if diff := cmp.Diff(want, history); diff != "" {
		t.Error(diff)
	}
}

func TestRelabelledNamespaceIsGroupedByItsNewRule(t *testing.T) {
	env := newTestEnv(t, bare)
	config := env.configFile(`
dryRun: false
rules:
  - {name: ml, match: {namespaceSelector: tier=ml}, groupBy: pipeline, keepLast: 1}
  - {name: rest, keep: true}
`)
	older := env.create(f.Labelled(f.Succeeded("older", longAgo), "pipeline", "p"))
	newest := env.create(f.Labelled(f.Succeeded("newest", longAgo.Add(time.Hour)), "pipeline", "p"))
	env.start("--config", config).awaitMetric(2, "gleaner_objects", "reason=keep-rule")
	_, err := env.plane.Client.CoreV1().Namespaces().Patch(t.Context(), env.namespace, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"tier":"ml"}}}`), metav1.PatchOptions{})
	env.must(err)
	env.awaitGone(older)
	env.outlastGrace()
	env.assertStay(newest)
}

func TestDiffListsOnlyChangesAndReadsOnce(t *testing.T) {
	env := newTestEnv(t, bare)
	anHourAgo := time.Now().Add(-time.Hour)
	env.create(f.Succeeded("same", longAgo))
	env.create(f.Labelled(f.Succeeded("sooner", anHourAgo), "team", "ci"))
	env.create(f.Labelled(f.Succeeded("spared", longAgo), "team", "prod"))
	env.create(f.FinishedPod("new", "", longAgo))
	args := []string{"plan", "-n", env.namespace, "--diff", env.configFile("kinds: [job]"), "--config", env.configFile(`
kinds: [job, pod]
rules:
  - {name: ci, match: {selector: team=ci}, succeededTTL: 2h}
  - {name: prod, match: {selector: team=prod}, keep: true}
`)}
	changes := map[string]string{}
	for _, item := range env.items(args...) {
		changes[item.Name] = fmt.Sprint(item.Change, " ", item.Before.Action, " to ", item.Action, " ", item.Rule)
	}
	want := map[string]string{
		"sooner": "earlier wait to wait ci", "spared": "later delete to keep prod", "new": "newly keep to delete ",
	}
	if diff := cmp.Diff(want, changes); diff != "" {
		t.Error(diff)
	}
	if lists := env.requests("list", "jobs"); len(lists) != 1 {
		t.Errorf("Jobs were listed %d times", len(lists))
	}
	env.assertContains(env.output(args...), "1 would newly go, 1 would go earlier, and 1 would go later",
		"| ci | "+env.namespace+" | 0 | 1 | 0 |")
}

func TestWhatMatchesNothingIsWarnedOf(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Succeeded("x", time.Now()))
	config := env.configFile(`
excludeNamespaces: ["prd-*"]
allowOwners: [cronjob]
rules:
  - {name: none, match: {namespaceSelector: tier=typo}}
  - {name: jobs, match: {kinds: [job]}, groupBy: pipelin, keepLast: 1}
  - {name: hidden, match: {kinds: [job]}}
`)
	want := []string{"prd-*", "tier=typo", "matches no object", "is hidden", "pipelin", "in --allow-owner matches no"}
	_, warnings, _ := env.command("plan", "-n", env.namespace, "--config", config)
	env.assertContains(warnings, want...)
	env.start("--config", config).assertPrints(want...)
}

func TestNoticeComesFirstAndSurvivesARestart(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("x", longAgo))
	g := env.start("--notice=12s")
	g.awaitLog("announced")
	g.stop()
	deadline, err := time.Parse(time.RFC3339, env.deadlineOn(job))
	env.must(err)
	env.start("--notice=12s")
	env.awaitGone(job)
	if time.Now().Before(deadline) {
		t.Errorf("the Job went before %s", deadline)
	}
	events, err := env.plane.Client.CoreV1().Events(env.namespace).List(t.Context(), metav1.ListOptions{
		FieldSelector: "reason=DeletionScheduled",
	})
	env.must(err)
	if len(events.Items) != 1 || !strings.Contains(events.Items[0].Message, "annotate jobs.batch x gleaner/keep=true") {
		t.Errorf("the Events are %+v", events.Items)
	}
}

func TestNoticeStartsAgainAfterAKeepMark(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("x", longAgo))
	g := env.start("--notice=1h")
	g.awaitLog("announced")
	deadline := env.deadlineOn(job)
	env.must(env.annotate(job, "gleaner/keep", "true"))
	env.await("the annotation to be taken off", func() bool { return env.deadlineOn(job) == "" })
	// Putting the old annotation back must not bring back the old notice.
	g.stop()
	env.must(env.annotate(job, object.DeleteAtKey, deadline))
	env.must(env.annotate(job, "gleaner/keep", "false"))
	env.start("--notice=1h").awaitLog("announced")
}

func TestNoticeStartsAgainEvenIfItCouldNotBeWithdrawn(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("x", longAgo))
	g := env.start("--notice=1h")
	g.awaitLog("announced")
	env.forbid(func(r proxy.Request) bool { return r.Verb == "patch" })
	env.must(env.annotate(job, "gleaner/keep", "true"))
	g.awaitMetric(1, "gleaner_objects", "reason=keep-mark")
	env.must(env.annotate(job, "gleaner/keep", "false"))
	g.awaitMetric(1, "gleaner_objects", "reason=succeeded")
	env.proxy.Set(nil)
	env.assertEventually("a second notice", func() bool { return len(g.logs("announced")) == 2 })
}

func TestNoticeWaitsForItsEvent(t *testing.T) {
	env := newTestEnv(t, bare)
	env.forbid(func(r proxy.Request) bool { return r.Resource == "events" })
	job := env.create(f.Succeeded("x", longAgo))
	env.start("--notice=1s")
	env.assertStayUntil("the Event to be tried again long after the notice period", func() bool {
		refused := env.requests("create", "events")
		return len(refused) > 0 && refused[len(refused)-1].At.Sub(refused[0].At) > 4*time.Second
	}, job)
	env.proxy.Set(nil)
	env.awaitGone(job)
}

func TestDryRunAnnouncesNothing(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("x", longAgo))
	g := env.start("--config", env.configFile("notice: 1s"))
	patched := func() bool { return len(env.requests("patch", "jobs")) > 0 }
	env.await("an attempt to announce", func() bool { return len(g.logs("would announce")) > 0 || patched() })
	if env.deadlineOn(job) != "" || patched() {
		t.Error("a dry run wrote to the Job")
	}
}
