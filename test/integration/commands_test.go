package integration

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

// stored runs gleaner pending or gleaner history, and returns the listed objects as KIND/NAME.
func (env *testEnv) stored(args ...string) (names []string) {
	env.Helper()
	for _, item := range env.items(append(args, "--store", env.store)...) {
		names = append(names, strings.ToLower(item.Kind)+"/"+item.Name)
	}
	return names
}

func (env *testEnv) assertStored(want []string, args ...string) {
	env.Helper()
	if diff := cmp.Diff(want, env.stored(args...)); diff != "" {
		env.Errorf("%v: %s", args, diff)
	}
}

func (env *testEnv) explain(target string, flags ...string) string {
	env.Helper()
	return env.output(append([]string{"explain", target, "-n", env.namespace, "--store", env.store}, flags...)...)
}

func (env *testEnv) assertFails(code int, want string, args ...string) {
	env.Helper()
	stdout, stderr, got := env.command(append(args, "--store", env.store)...)
	env.assertContains(stderr, want)
	if got != code || stdout != "" {
		env.Errorf("%v: exit %d, want %d; it printed %q", args, got, code, stdout)
	}
}

func TestPendingAndHistoryAskTheDaemonOrReadTheFile(t *testing.T) {
	env := newTestEnv(t, bare)
	// This path is longer than the limit for a Unix socket address.
	env.store = filepath.Join(env.dir, strings.Repeat("long", 30), "gleaner.db")
	env.assertFails(1, "--store", "pending")
	env.create(f.Succeeded("recent", time.Now()))
	g := env.start()
	env.awaitGone(env.create(f.Service("first")))
	env.awaitGone(env.create(f.Failed("second", longAgo)))
	env.awaitGone(env.create(f.Slice("third", "gone")))
	g.awaitMetric(3, "gleaner_deletions_total")

	if info, err := os.Stat(env.store + ".sock"); err != nil || info.Mode() != fs.ModeSocket|0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	for _, route := range []string{"/", "/pending", "/history", "/explain", "/debug/pprof/"} {
		if code := g.status(route); code != http.StatusNotFound {
			t.Errorf("--listen answers %s with %d", route, code)
		}
	}
	for range 2 {
		env.assertStored([]string{"job/recent"}, "pending")
		env.assertStored(nil, "pending", "--kinds=svc")
		env.assertStored([]string{"service/first", "job/second", "endpointslice/third"}, "history", "--since=1h",
			"-n", env.namespace)
		env.assertStored([]string{"job/second"}, "history", "--kinds=Jobs")
		env.assertStored(nil, "history", "-n", "other")
		env.assertStored(nil, "history", "--since", time.Now().Add(time.Minute).Format(time.RFC3339))
		if diff := cmp.Diff(env.items("plan", "-n", env.namespace), env.items("pending", "--store", env.store)); diff != "" {
			t.Errorf("pending is not in plan's form: %s", diff)
		}
		env.assertContains(env.output("history", "--store", env.store, "-o=yaml"), "deletedAt: ")
		env.assertContains(env.output("history", "--store", env.store), "DELETED AT", "service-gone")
		env.assertFails(2, "unknown kind", "pending", "--kinds=jbo")
		// In the second iteration there is no daemon, only the store file and a stale socket.
		g.Kill()
	}
}

func TestExplain(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Succeeded("recent", time.Now()))
	env.create(f.Service("orphan"))
	env.create(f.Service("selects-pod"))
	env.create(f.Pod("pod", "selects-pod"))
	env.create(f.ConfigMap("config"))
	env.assertContains(env.explain("job/recent"), "wait (succeeded)", "--succeeded-ttl is 24h", "succeeded at ",
		"no daemon holds")
	env.assertContains(env.explain("job/never"), "does not exist", "no store here")

	g := env.start("--succeeded-ttl=3d", "--orphan-grace=1h")
	env.awaitGone(env.createDue("old", 1)...)
	g.awaitMetric(1, "gleaner_deletions_total")
	g.awaitMetric(1, "gleaner_objects", "kind=service", "action=wait")
	env.assertContains(env.explain("Jobs/recent", "--succeeded-ttl=1s"), "--succeeded-ttl is 3d", "the running daemon",
		"not your --succeeded-ttl", "To change it:")
	env.assertContains(env.explain("svc/selects-pod"), "keep (in-use)", `Pod "pod" matches`)
	env.assertContains(env.explain("cm/config"), "out of scope", "--kinds")
	env.assertFails(2, "KIND/NAME", "explain", "recent")
	env.assertFails(2, "unknown kind", "explain", "jbo/recent")
	since := env.items("pending", "--kinds=service", "--store", env.store)[0].DeleteAt.Add(-time.Hour).Format(time.RFC3339)
	// A grace period that explain started afresh would now show another second.
	time.Sleep(time.Second)
	for range 2 {
		env.assertContains(env.explain("service/orphan"), "wait (job-gone)", `Job "orphan", which is gone`, since)
		env.assertContains(env.explain("job/old-000"), "gleaner deleted it at ", "--succeeded-ttl is 3d")
		env.assertContains(env.explain("job/never"), "no record of deleting it since 2")
		g.Kill()
	}
}

func TestRestorePrintsWhatKubectlApplies(t *testing.T) {
	env := newTestEnv(t, bare)
	objects := []f.Object{
		f.Annotated(f.Service("headless"), "note", "a: b\n"),
		f.Of("gone", f.WithClusterIP(f.Selecting("addressed", "app", "x"))),
		f.Annotated(f.Service("too-large-to-cache"), "note", strings.Repeat("long ", 100)),
		f.Of("gone", f.ConfigMap("config")), f.Of("gone", f.ServiceAccount("account")), f.Of("gone", f.Role("Reader")),
		f.Of("gone", f.RoleBinding("binding", "other", "other")),
	}
	before := map[f.Object]map[string]any{}
	for _, o := range objects {
		before[o] = env.get(env.create(o)).Object
	}
	g := env.start(companionKinds)
	env.awaitGone(objects...)
	g.awaitMetric(len(objects), "gleaner_deletions_total")

	kubectl, err := process.Tool(t.Context(), "kubectl")
	env.must(err)
	for _, o := range objects {
		manifest := env.output("restore", f.Describe(o), "-n", env.namespace, "--store", env.store)
		file := filepath.Join(env.dir, "restored.yaml")
		env.must(os.WriteFile(file, []byte(manifest), 0o600))
		_, err := process.Run(t.Context(), kubectl, "--kubeconfig", env.plane.Kubeconfig, "--cache-dir", env.dir, "apply",
			"--filename", file)
		env.must(err)
		live, err := env.plane.Resource(o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
		env.must(err)
		o.SetUID(live.GetUID())
		serverFields := cmp.FilterPath(func(p cmp.Path) bool {
			return strings.Contains(`["metadata"]["clusterIP"]["clusterIPs"]`, p.Last().String()) &&
				o.GetName() == "addressed" || p.Last().String() == `["metadata"]`
		}, cmp.Ignore())
		diff := cmp.Diff(before[o], live.Object, serverFields) + cmp.Diff(o.GetLabels(), live.GetLabels())
		if diff != "" || live.GetAnnotations()["note"] != o.GetAnnotations()["note"] {
			t.Errorf("%s: %s", f.Describe(o), diff)
		}
		if strings.Contains(manifest, "uid:") || strings.Contains(manifest, "10.0.") {
			t.Errorf("the server's fields are left in:\n%s", manifest)
		}
	}
	env.outlastGrace()
	env.assertStay(objects...)
	env.assertFails(1, "would run again", "restore", "job/x")
	env.assertFails(1, "never read or stored", "restore", "secret/x")
	env.assertFails(1, "no record of deleting", "restore", "service/never")
}

func TestDeleteWhoseOutcomeACrashHidIsSettled(t *testing.T) {
	env := newTestEnv(t, bare)
	landed, lost := env.create(f.Service("landed")), env.create(f.Service("lost"))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Verb != "delete" {
			// Drop watch events too, so that gleaner cannot learn the outcome of the DELETE from them.
			forward(proxy.Muted(w, func() bool { return r.Verb == "watch" && len(env.requests("delete", "services")) > 0 }))
			return
		}
		if stored, _ := os.ReadFile(env.store); !bytes.Contains(stored, []byte(`"job-name":"`+r.Name+`"`)) {
			t.Errorf("the manifest of %s is not on disk at its DELETE", r.Name)
		}
		if r.Name == "landed" {
			forward(httptest.NewRecorder())
		}
		proxy.Hang(r)
	})
	g := env.start()
	env.awaitGone(landed)
	env.await("the other DELETE", func() bool { return len(env.requests("delete", "services/lost")) > 0 })
	g.Kill()
	env.assertStored(nil, "history")

	env.must(env.annotate(lost, "gleaner/keep", "true"))
	env.proxy.Set(nil)
	g = env.start()
	g.awaitMetric(1, "gleaner_deletions_total")
	g.awaitMetric(1, "gleaner_budget_spent")
	env.assertStored([]string{"service/landed"}, "history")
	env.assertContains(env.output("restore", "service/landed", "-n", env.namespace, "--store", env.store),
		"job-name: landed")
}

func TestEvents(t *testing.T) {
	warnings := []string{"Warning BadTTL typo", "Warning ServiceMissing stranded"}
	for flag, want := range map[string][]string{
		"--log-level=info": warnings, "--events=all": append([]string{"Normal Deleted due-000"}, warnings...),
		"--events=none": nil, "--dry-run": nil,
	} {
		t.Run(flag, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.create(f.Annotated(f.Succeeded("typo", longAgo), "gleaner/ttl", "3 days"))
			env.create(f.IndexedJob("stranded", "stranded"))
			env.createDue("due", 1)
			events := func() (seen []string) {
				list, err := env.plane.Client.CoreV1().Events(env.namespace).List(t.Context(), metav1.ListOptions{})
				env.must(err)
				for _, e := range list.Items {
					seen = append(seen, e.Type+" "+e.Reason+" "+e.InvolvedObject.Name)
				}
				slices.Sort(seen)
				return seen
			}
			// Run gleaner twice, to check that a restart does not emit the Events again.
			for range 2 {
				g := env.start(flag)
				// ServiceMissing is emitted after five seconds, so an Event too many could take as long.
				time.Sleep(6 * time.Second)
				env.await("the Events", func() bool { return len(events()) >= len(want) })
				g.stop()
			}
			if diff := cmp.Diff(want, events()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
