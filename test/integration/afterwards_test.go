package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	f "gleaner/test/fixture"
	"gleaner/test/process"
)

func TestRecentDeletionsOutliveTheProcess(t *testing.T) {
	const gauge = "gleaner_recent_deletions"
	env := newTestEnv(t, bare)
	env.createDue("burst", 5)
	g := env.start()
	env.assertEventually("the burst in the gauge", g.exports(5, gauge))
	g.stop()

	env.createDue("spared", 3)
	g = env.start("--dry-run")
	env.await("the dry run", g.hasLogged(3, "would delete"))
	if got := g.metric(gauge); got != 5 {
		t.Errorf("a dry run reports %v", got)
	}
	g.stop()

	election := []string{"--leader-elect", "--leader-elect-resource-namespace", env.namespace}
	leader := env.start(election...)
	env.assertEventually("both runs in the gauge", leader.exports(8, gauge))
	if got := env.start(election...).series(gauge); len(got) > 0 {
		t.Errorf("a standby reports %v", got)
	}
}

func TestRestoreSinceGivesBackOneListThatKubectlApplies(t *testing.T) {
	env := newTestEnv(t, withControllers)
	job := env.create(f.Succeeded("train", time.Now()))
	adopted := env.create(f.Service("train"))
	first := env.create(f.Annotated(f.Service("twice"), "version", "1"))
	objects := []f.Object{
		f.Of("gone", f.RoleBinding("binding", "reader", "account")), f.Of("gone", f.Role("reader")),
		f.Of("gone", f.ServiceAccount("account")), f.Of("gone", f.ConfigMap("config")),
		f.Of("gone", f.WithClusterIP(f.Selecting("addressed", "app", "x"))),
	}
	for _, o := range objects {
		env.create(o)
	}
	secret := env.create(f.Of("gone", f.Secret("token")))
	g := env.start(companionKinds, "--adopt", env.archiveFlag(), "--config",
		env.configFile("{dryRun: false, rules: [{name: config, match: {kinds: [configmap]}}]}"))
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=owned")
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	failed := env.create(f.Failed("etl", longAgo))
	env.awaitGone(first)
	second := env.create(f.Annotated(f.Service("twice"), "version", "2"))
	objects = append(objects, adopted, second)
	env.awaitGone(append(objects, job, failed, secret)...)
	env.await("the history", func() bool {
		return len(env.items("history", "--store", env.store, "--kinds=job,svc,cm,secret,sa,role,rolebinding")) == 11
	})

	restore := []string{"restore", "--store", env.store, "--since=1h"}
	names := func(flags ...string) (names []string) {
		var list unstructured.UnstructuredList
		env.must(list.UnmarshalJSON([]byte(env.output(slices.Concat(restore, flags, []string{"-o=json"})...))))
		for _, o := range list.Items {
			names = append(names, o.GetName())
		}
		return names
	}
	for flags, want := range map[string][]string{
		"-A":                       {"account", "reader", "binding", "config", "addressed", "train", "twice"},
		"--kinds=sa,Roles":         {"account", "reader"},
		"svc -n " + env.namespace:  {"addressed", "train", "twice"},
		"--rule=config":            {"config"},
		"-n elsewhere":             nil,
		"--since=2999-01-01":       nil,
		"--rule=config --kinds=sa": nil,
	} {
		if diff := cmp.Diff(want, names(strings.Fields(flags)...)); diff != "" {
			t.Errorf("%s: %s", flags, diff)
		}
	}
	if items := env.items("history", "--store", env.store, "--rule=config"); len(items) != 1 {
		t.Errorf("the rule's history is %+v", items)
	}
	list, notes, _ := env.command(restore...)
	t.Log(notes)
	archive := env.items("history", "--store", env.store, "--kinds=job")
	for _, item := range archive {
		if item.Name == "etl" {
			env.assertContains(notes, env.namespace+"/etl: archived at "+item.Archive+"\n")
		}
	}
	env.assertContains(notes, "Cannot restore 2 job: a workload would run again", "Cannot restore 1 secret",
		"later than --since")
	if _, notes, _ := env.command(append(restore, "--since=0s")...); strings.Contains(notes, "later than --since") {
		t.Errorf("the history reaches back far enough, but:\n%s", notes)
	}

	// This user may not bind a Role that does not exist yet.
	g.stop()
	env.actAs("get,create *", "* configmaps,pods,secrets")
	kubectl, err := process.Tool(t.Context(), "kubectl")
	env.must(err)
	applied, err := process.Run(t.Context(), "sh", "-c", fmt.Sprintf("%q --kubeconfig %q --cache-dir %q apply -f - < %q",
		kubectl, env.kubeconfig, env.dir, env.writeFile("list.yaml", list)))
	if err != nil || strings.Count(applied, " created\n") != len(objects) {
		t.Fatalf("%s%v", applied, err)
	}
	for _, o := range objects {
		live, err := env.plane.Resource(o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
		env.must(err)
		marks := live.GetAnnotations()
		if marks["gleaner/keep"] != "true" || marks["version"] != o.GetAnnotations()["version"] ||
			len(live.GetOwnerReferences()) > 0 {
			t.Errorf("%s came back as %v", f.Describe(o), live)
		}
	}
	if fromFile := env.output(restore...); fromFile != list {
		t.Errorf("the file gives another List than the daemon: %s", cmp.Diff(list, fromFile))
	}

	env.assertFails(2, "but not both", "restore", "service/train", "--since=1h")
	env.assertFails(2, "--rule needs --since", "restore", "--rule=config")
	env.assertFails(2, "a name is empty", "restore", "--since=1h", "--rule=")
	env.assertFails(2, "unknown kind", "restore", "--since=1h", "--kinds=servise")
}
