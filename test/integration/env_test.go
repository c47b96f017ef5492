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

// waitTimeout can be generous, because only a failing test waits this long.
var waitTimeout = flag.Duration("wait-timeout", 90*time.Second, "how long a test waits for an expected condition before it fails")

var (
	serial  atomic.Int32
	longAgo = time.Now().Add(-30 * 24 * time.Hour)
)

// testEnv is one test's environment: its own namespace, and a proxy between gleaner and the API server.
type testEnv struct {
	*testing.T
	plane     *controlplane.ControlPlane
	proxy     *proxy.Proxy
	namespace string
	// scope holds the flags that restrict gleaner to the test's namespace.
	scope           []string
	dir, kubeconfig string
	store           string
	// extraEnv is added to gleaner's environment.
	extraEnv []string
	// wrapper, if set, is a command that is put in front of gleaner's command line.
	wrapper []string
}

func newTestEnv(t *testing.T, start planeProvider) *testEnv {
	t.Parallel()
	env := &testEnv{T: t, namespace: fmt.Sprint("test-", serial.Add(1))}
	var err error
	env.plane, err = start()
	env.must(err)
	env.dir = t.TempDir()
	env.scope, env.store = []string{"--namespace", env.namespace}, filepath.Join(env.dir, "gleaner.db")
	env.must(env.plane.Create(t.Context(), fixture.Labelled(fixture.Namespace(env.namespace), "test", env.namespace)))
	env.connect()
	return env
}

// connect starts a new proxy. The gleaner processes that start afterwards use it.
func (env *testEnv) connect() {
	var err error
	env.proxy, err = proxy.Start(env.plane.Config)
	env.must(err)
	env.Cleanup(env.proxy.Stop)
	env.kubeconfig = filepath.Join(env.dir, fmt.Sprint("kubeconfig-", serial.Add(1)))
	env.must(controlplane.WriteKubeconfig(env.kubeconfig, env.proxy.Config))
}

func (env *testEnv) must(err error) {
	env.Helper()
	if err != nil {
		env.Fatal(err)
	}
}

func (env *testEnv) create(o fixture.Object) fixture.Object {
	env.Helper()
	if o.GetNamespace() == "" && fixture.TypeOf(o).Kind != "PersistentVolume" {
		o.SetNamespace(env.namespace)
	}
	env.must(env.plane.Create(env.Context(), o))
	return o
}

// createDue creates n succeeded Jobs whose TTL has already expired.
func (env *testEnv) createDue(prefix string, n int) []fixture.Object {
	jobs := make([]fixture.Object, n)
	for i := range jobs {
		jobs[i] = env.create(fixture.Succeeded(fmt.Sprintf("%s-%03d", prefix, i), longAgo))
	}
	return jobs
}

func (env *testEnv) delete(o fixture.Object) {
	env.Helper()
	env.must(env.plane.Delete(env.Context(), o))
}

// annotate sets an annotation, or removes it if value is empty.
func (env *testEnv) annotate(o fixture.Object, key, value string) error {
	quoted := "null"
	if value != "" {
		quoted = fmt.Sprintf("%q", value)
	}
	return env.plane.Patch(env.Context(), o, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, key, quoted))
}

func (env *testEnv) get(o fixture.Object) *unstructured.Unstructured {
	env.Helper()
	live, err := env.plane.Get(env.Context(), o)
	env.must(err)
	return live
}

func (env *testEnv) await(what string, check func() bool) {
	env.Helper()
	env.must(process.Await(env.Context(), *waitTimeout, func() error {
		if !check() {
			return errors.New("gave up waiting for " + what)
		}
		return nil
	}))
}

func (env *testEnv) awaitGone(objects ...fixture.Object) {
	env.Helper()
	for _, o := range objects {
		env.await(fixture.Describe(o)+" to go", func() bool { return env.get(o) == nil })
	}
}

func (env *testEnv) assertStay(objects ...fixture.Object) {
	env.Helper()
	for _, o := range objects {
		if live := env.get(o); live == nil || live.GetDeletionTimestamp() != nil {
			env.Errorf("%s was deleted", fixture.Describe(o))
		}
	}
}

// outlastGrace creates an orphaned Service and waits until gleaner deletes it.
// By then, gleaner has had time to delete any object that was due earlier.
func (env *testEnv) outlastGrace() {
	env.Helper()
	env.awaitGone(env.create(fixture.Service(fmt.Sprint("canary-", serial.Add(1)))))
	time.Sleep(300 * time.Millisecond)
}

// requests returns gleaner's requests with the given verb. The target is RESOURCE, or RESOURCE/NAME for one object.
func (env *testEnv) requests(verb, target string) []proxy.Request {
	resource, name, _ := strings.Cut(target, "/")
	return env.proxy.Requests(func(r proxy.Request) bool { return r.Is(resource, verb) && (name == "" || r.Name == name) })
}

// actAs makes the gleaner processes that start afterwards run with only the given permissions in
// the test's namespace. Each permission has the form "VERB,VERB RESOURCE,RESOURCE".
func (env *testEnv) actAs(permissions ...string) {
	user := fmt.Sprint("user-", serial.Add(1))
	var rules []rbacv1.PolicyRule
	for _, permission := range permissions {
		verbs, resources, _ := strings.Cut(permission, " ")
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: strings.Split(verbs, ","), Resources: strings.Split(resources, ",")})
	}
	env.create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: user}, Rules: rules})
	env.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: user},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: user}},
	})
	env.impersonate(user)
}

func (env *testEnv) impersonate(user string) {
	config := *env.proxy.Config
	config.Impersonate.UserName = user
	env.must(controlplane.WriteKubeconfig(env.kubeconfig, &config))
}

func (env *testEnv) assertContains(text string, wanted ...string) {
	env.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			env.Errorf("want %q in:\n%s", part, text)
		}
	}
}
