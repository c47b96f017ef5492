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

// stored lists what pending or history gives, each as KIND/NAME.
func (s *scene) stored(args ...string) (names []string) {
	s.Helper()
	for _, item := range s.items(append(args, "--store", s.store)...) {
		names = append(names, strings.ToLower(item.Kind)+"/"+item.Name)
	}
	return names
}

func (s *scene) assertStored(want []string, args ...string) {
	s.Helper()
	if diff := cmp.Diff(want, s.stored(args...)); diff != "" {
		s.Errorf("%v: %s", args, diff)
	}
}

func (s *scene) explain(target string, flags ...string) string {
	s.Helper()
	return s.output(append([]string{"explain", target, "-n", s.namespace, "--store", s.store}, flags...)...)
}

func (s *scene) assertFails(code int, want string, args ...string) {
	s.Helper()
	stdout, stderr, got := s.command(append(args, "--store", s.store)...)
	if s.assertContains(stderr, want); got != code || stdout != "" {
		s.Errorf("%v: exit %d, want %d; it printed %q", args, got, code, stdout)
	}
}

func TestPendingAndHistoryAskTheDaemonOrReadTheFile(t *testing.T) {
	s := newScene(t, bare)
	// This path is too long for a socket's address.
	s.store = filepath.Join(s.dir, strings.Repeat("long", 30), "gleaner.db")
	s.assertFails(1, "--store", "pending")
	s.create(f.Succeeded("recent", time.Now()))
	g := s.start()
	s.awaitGone(s.create(f.Service("first")))
	s.awaitGone(s.create(f.Failed("second", longAgo)))
	s.awaitGone(s.create(f.Slice("third", "gone")))
	g.awaitMetric(3, "gleaner_deletions_total")

	if info, err := os.Stat(s.store + ".sock"); err != nil || info.Mode() != fs.ModeSocket|0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	for _, route := range []string{"/", "/pending", "/history", "/explain", "/debug/pprof/"} {
		if code := g.status(route); code != http.StatusNotFound {
			t.Errorf("--listen answers %s with %d", route, code)
		}
	}
	for range 2 {
		s.assertStored([]string{"job/recent"}, "pending")
		s.assertStored(nil, "pending", "--kinds=svc")
		s.assertStored([]string{"service/first", "job/second", "endpointslice/third"}, "history", "--since=1h", "-n", s.namespace)
		s.assertStored([]string{"job/second"}, "history", "--kinds=Jobs")
		s.assertStored(nil, "history", "-n", "other")
		s.assertStored(nil, "history", "--since", time.Now().Add(time.Minute).Format(time.RFC3339))
		if diff := cmp.Diff(s.items("plan", "-n", s.namespace), s.items("pending", "--store", s.store)); diff != "" {
			t.Errorf("pending is not in plan's form: %s", diff)
		}
		s.assertContains(s.output("history", "--store", s.store, "-o=yaml"), "deletedAt: ")
		s.assertContains(s.output("history", "--store", s.store), "DELETED AT", "service-gone")
		s.assertFails(2, "unknown kind", "pending", "--kinds=jbo")
		// The second round finds only the file, and the socket that a killed daemon leaves.
		g.Kill()
	}
}

func TestExplain(t *testing.T) {
	s := newScene(t, bare)
	s.create(f.Succeeded("recent", time.Now()))
	s.create(f.Service("orphan"))
	s.create(f.Service("selects-pod"))
	s.create(f.Pod("pod", "selects-pod"))
	s.create(f.ConfigMap("config"))
	s.assertContains(s.explain("job/recent"), "wait (succeeded)", "--succeeded-ttl is 24h", "succeeded at ", "no daemon holds")
	s.assertContains(s.explain("job/never"), "does not exist", "no store here")

	g := s.start("--succeeded-ttl=3d", "--orphan-grace=1h")
	s.awaitGone(s.createDue("old", 1)...)
	g.awaitMetric(1, "gleaner_deletions_total")
	s.assertContains(s.explain("Jobs/recent", "--succeeded-ttl=1s"), "--succeeded-ttl is 3d", "the running daemon", "not your --succeeded-ttl", "To change it:")
	s.assertContains(s.explain("svc/selects-pod"), "keep (in-use)", `Pod "pod" matches`)
	s.assertContains(s.explain("cm/config"), "out of scope", "--kinds")
	s.assertFails(2, "KIND/NAME", "explain", "recent")
	s.assertFails(2, "unknown kind", "explain", "jbo/recent")
	since := s.items("pending", "--kinds=service", "--store", s.store)[0].DeleteAt.Add(-time.Hour).Format(time.RFC3339)
	time.Sleep(time.Second)
	for range 2 {
		s.assertContains(s.explain("service/orphan"), "wait (job-gone)", `Job "orphan", which is gone`, since)
		s.assertContains(s.explain("job/old-000"), "gleaner deleted it at ", "--succeeded-ttl is 3d")
		s.assertContains(s.explain("job/never"), "no record of deleting it since 2")
		g.Kill()
	}
}

func TestRestorePrintsWhatKubectlApplies(t *testing.T) {
	s := newScene(t, bare)
	objects := []f.Object{
		f.Annotated(f.Service("headless"), "note", "a: b\n"), f.Of("gone", f.WithClusterIP(f.Selecting("addressed", "app", "x"))),
		f.Annotated(f.Service("too-large-to-cache"), "note", strings.Repeat("long ", 100)),
		f.Of("gone", f.ConfigMap("config")), f.Of("gone", f.ServiceAccount("account")), f.Of("gone", f.Role("Reader")), f.Of("gone", f.RoleBinding("binding", "other", "other")),
	}
	before := map[f.Object]map[string]any{}
	for _, o := range objects {
		before[o] = s.get(s.create(o)).Object
	}
	g := s.start(companionKinds)
	s.awaitGone(objects...)
	g.awaitMetric(len(objects), "gleaner_deletions_total")

	kubectl, err := process.Tool(t.Context(), "kubectl")
	s.must(err)
	for _, o := range objects {
		manifest, file := s.output("restore", f.Describe(o), "-n", s.namespace, "--store", s.store), filepath.Join(s.dir, "restored.yaml")
		s.must(os.WriteFile(file, []byte(manifest), 0o600))
		_, err := process.Run(t.Context(), kubectl, "--kubeconfig", s.plane.Kubeconfig, "--cache-dir", s.dir, "apply", "--filename", file)
		s.must(err)
		live, err := s.plane.Resource(o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
		s.must(err)
		o.SetUID(live.GetUID())
		serverFields := cmp.FilterPath(func(p cmp.Path) bool {
			return strings.Contains(`["metadata"]["clusterIP"]["clusterIPs"]`, p.Last().String()) && o.GetName() == "addressed" || p.Last().String() == `["metadata"]`
		}, cmp.Ignore())
		if diff := cmp.Diff(before[o], live.Object, serverFields) + cmp.Diff(o.GetLabels(), live.GetLabels()); diff != "" || live.GetAnnotations()["note"] != o.GetAnnotations()["note"] {
			t.Errorf("%s: %s", f.Describe(o), diff)
		}
		if strings.Contains(manifest, "uid:") || strings.Contains(manifest, "10.0.") {
			t.Errorf("the server's fields are left in:\n%s", manifest)
		}
	}
	s.outlastGrace()
	s.assertStay(objects...)
	s.assertFails(1, "would run again", "restore", "job/x")
	s.assertFails(1, "never read or stored", "restore", "secret/x")
	s.assertFails(1, "no record of deleting", "restore", "service/never")
}

func TestDeleteWhoseOutcomeACrashHidIsSettled(t *testing.T) {
	s := newScene(t, bare)
	landed, lost := s.create(f.Service("landed")), s.create(f.Service("lost"))
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Verb != "delete" {
			// The watch must not give the outcome away either.
			forward(proxy.Muted(w, func() bool { return r.Verb == "watch" && len(s.requests("delete", "services")) > 0 }))
			return
		}
		if stored, _ := os.ReadFile(s.store); !bytes.Contains(stored, []byte(`"job-name":"`+r.Name+`"`)) {
			t.Errorf("the manifest of %s is not on disk at its DELETE", r.Name)
		}
		if r.Name == "landed" {
			forward(httptest.NewRecorder())
		}
		proxy.Hang(r)
	})
	g := s.start()
	s.awaitGone(landed)
	s.await("both DELETEs", func() bool { return len(s.requests("delete", "services")) == 2 })
	g.Kill()
	s.assertStored(nil, "history")

	s.must(s.annotate(lost, "gleaner/keep", "true"))
	s.proxy.Set(nil)
	g = s.start()
	g.awaitMetric(1, "gleaner_deletions_total")
	g.awaitMetric(1, "gleaner_budget_spent")
	s.assertStored([]string{"service/landed"}, "history")
	s.assertContains(s.output("restore", "service/landed", "-n", s.namespace, "--store", s.store), "job-name: landed")
}

func TestEvents(t *testing.T) {
	warnings := []string{"Warning BadTTL typo", "Warning ServiceMissing stranded"}
	for flag, want := range map[string][]string{
		"--log-level=info": warnings, "--events=all": append([]string{"Normal Deleted due-000"}, warnings...), "--events=none": nil, "--dry-run": nil,
	} {
		t.Run(flag, func(t *testing.T) {
			s := newScene(t, bare)
			s.create(f.Annotated(f.Succeeded("typo", longAgo), "gleaner/ttl", "3 days"))
			s.create(f.IndexedJob("stranded", "stranded"))
			s.createDue("due", 1)
			events := func() (seen []string) {
				list, err := s.plane.Client.CoreV1().Events(s.namespace).List(t.Context(), metav1.ListOptions{})
				s.must(err)
				for _, e := range list.Items {
					seen = append(seen, e.Type+" "+e.Reason+" "+e.InvolvedObject.Name)
				}
				slices.Sort(seen)
				return seen
			}
			// A restart repeats none.
			for range 2 {
				g := s.start(flag)
				time.Sleep(6 * time.Second)
				s.await("the Events", func() bool { return len(events()) >= len(want) })
				g.stop()
			}
			if diff := cmp.Diff(want, events()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
