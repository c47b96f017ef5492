package integration

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

// Only a failing test waits this long.
var patience = flag.Duration("patience", 90*time.Second, "how long a test waits for what must happen")

var (
	serial  atomic.Int32
	longAgo = time.Now().Add(-30 * 24 * time.Hour)
)

// scene is one test's namespace, with a proxy that gleaner talks through.
type scene struct {
	*testing.T
	plane     *controlplane.ControlPlane
	proxy     *proxy.Proxy
	namespace string
	// scope is the flags that confine gleaner to the scene.
	scope           []string
	dir, kubeconfig string
	store           string
	// env is added to gleaner's environment.
	env []string
	// wrapper is a command that runs gleaner.
	wrapper []string
}

func newScene(t *testing.T, start plane) *scene {
	t.Parallel()
	s := &scene{T: t, namespace: fmt.Sprint("test-", serial.Add(1))}
	var err error
	s.plane, err = start()
	s.must(err)
	s.dir = t.TempDir()
	s.scope, s.store = []string{"--namespace", s.namespace}, filepath.Join(s.dir, "gleaner.db")
	s.must(s.plane.Create(t.Context(), fixture.Labelled(fixture.Namespace(s.namespace), "test", s.namespace)))
	s.connect()
	return s
}

// connect gives later gleaners a new proxy.
func (s *scene) connect() {
	var err error
	s.proxy, err = proxy.Start(s.plane.Config)
	s.must(err)
	s.Cleanup(s.proxy.Stop)
	s.kubeconfig = filepath.Join(s.dir, fmt.Sprint("kubeconfig-", serial.Add(1)))
	s.must(controlplane.WriteKubeconfig(s.kubeconfig, s.proxy.Config))
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) create(o fixture.Object) fixture.Object {
	s.Helper()
	if o.GetNamespace() == "" && fixture.TypeOf(o).Kind != "PersistentVolume" {
		o.SetNamespace(s.namespace)
	}
	s.must(s.plane.Create(s.Context(), o))
	return o
}

// createDue creates n Jobs that are due.
func (s *scene) createDue(prefix string, n int) []fixture.Object {
	jobs := make([]fixture.Object, n)
	for i := range jobs {
		jobs[i] = s.create(fixture.Succeeded(fmt.Sprintf("%s-%03d", prefix, i), longAgo))
	}
	return jobs
}

func (s *scene) delete(o fixture.Object) {
	s.Helper()
	s.must(s.plane.Delete(s.Context(), o))
}

// annotate sets an annotation, or removes it if value is empty.
func (s *scene) annotate(o fixture.Object, key, value string) error {
	quoted := "null"
	if value != "" {
		quoted = fmt.Sprintf("%q", value)
	}
	return s.plane.Patch(s.Context(), o, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, key, quoted))
}

func (s *scene) get(o fixture.Object) *unstructured.Unstructured {
	s.Helper()
	live, err := s.plane.Get(s.Context(), o)
	s.must(err)
	return live
}

func (s *scene) await(what string, check func() bool) {
	s.Helper()
	s.must(process.Await(s.Context(), *patience, func() error {
		if !check() {
			return errors.New("gave up waiting for " + what)
		}
		return nil
	}))
}

func (s *scene) awaitGone(objects ...fixture.Object) {
	s.Helper()
	for _, o := range objects {
		s.await(fixture.Describe(o)+" to go", func() bool { return s.get(o) == nil })
	}
}

func (s *scene) assertStay(objects ...fixture.Object) {
	s.Helper()
	for _, o := range objects {
		if live := s.get(o); live == nil || live.GetDeletionTimestamp() != nil {
			s.Errorf("%s was deleted", fixture.Describe(o))
		}
	}
}

// outlastGrace returns once a new orphan has come and gone. Whatever was due before it has then had its turn.
func (s *scene) outlastGrace() {
	s.Helper()
	s.awaitGone(s.create(fixture.Service(fmt.Sprint("canary-", serial.Add(1)))))
	time.Sleep(300 * time.Millisecond)
}

// requests returns gleaner's requests for a resource, or for one object as RESOURCE/NAME.
func (s *scene) requests(verb, target string) []proxy.Request {
	resource, name, _ := strings.Cut(target, "/")
	return s.proxy.Requests(func(r proxy.Request) bool { return r.Is(resource, verb) && (name == "" || r.Name == name) })
}

// actAs has later gleaners run with only the given rights in the scene's namespace, each as "VERB,VERB RESOURCE,RESOURCE".
func (s *scene) actAs(rights ...string) {
	user := fmt.Sprint("user-", serial.Add(1))
	var rules []rbacv1.PolicyRule
	for _, right := range rights {
		verbs, resources, _ := strings.Cut(right, " ")
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: strings.Split(verbs, ","), Resources: strings.Split(resources, ",")})
	}
	s.create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: user}, Rules: rules})
	s.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: user},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: user}},
	})
	s.impersonate(user)
}

func (s *scene) impersonate(user string) {
	config := *s.proxy.Config
	config.Impersonate.UserName = user
	s.must(controlplane.WriteKubeconfig(s.kubeconfig, &config))
}

func (s *scene) assertContains(text string, wanted ...string) {
	s.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}
