package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

// waitTimeout can be generous, because only a failing test waits this long.
var waitTimeout = flag.Duration("wait-timeout", 90*time.Second,
	"how long a test waits for an expected condition before it fails")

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

// writeFile writes a file into the test's folder, and returns its path.
func (env *testEnv) writeFile(name, text string) string {
	env.Helper()
	path := filepath.Join(env.dir, name)
	env.must(os.WriteFile(path, []byte(text), 0o600))
	return path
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

// poll reports whether check came true in time. It ends a test that has failed, which would probably wait in vain.
func (env *testEnv) poll(check func() bool) bool {
	return process.Await(env.Context(), *waitTimeout, func() error {
		if check() {
			return nil
		}
		if env.Failed() {
			env.FailNow()
		}
		return errors.New("not yet")
	}) == nil
}

// await waits for a step on the test's way. Like the other helpers whose names start with
// await, it fails through must, so test/guards does not take its failure for a catch.
func (env *testEnv) await(what string, check func() bool) {
	env.Helper()
	if !env.poll(check) {
		env.must(errors.New("gave up waiting for " + what))
	}
}

// assertEventually waits for the very outcome that the test promises.
func (env *testEnv) assertEventually(what string, check func() bool) {
	env.Helper()
	if !env.poll(check) {
		env.Fatalf("waited in vain for %s", what)
	}
}

func (env *testEnv) awaitGone(objects ...fixture.Object) {
	env.Helper()
	for _, o := range objects {
		env.await(fixture.Describe(o)+" to go", func() bool { return env.get(o) == nil })
	}
}

// assertGo is awaitGone for the deletions that the test promises.
func (env *testEnv) assertGo(objects ...fixture.Object) {
	env.Helper()
	for _, o := range objects {
		env.assertEventually(fixture.Describe(o)+" to go", func() bool { return env.get(o) == nil })
	}
}

func (env *testEnv) isDeleted(o fixture.Object) bool {
	env.Helper()
	live := env.get(o)
	return live == nil || live.GetDeletionTimestamp() != nil
}

func (env *testEnv) assertStay(objects ...fixture.Object) {
	env.Helper()
	for _, o := range objects {
		if env.isDeleted(o) {
			env.Errorf("%s was deleted", fixture.Describe(o))
		}
	}
}

// assertStayUntil waits for a sign that gleaner has decided, and checks that the objects
// are still there. If one of them is deleted, the sign may never come, so that ends the wait.
func (env *testEnv) assertStayUntil(what string, sign func() bool, objects ...fixture.Object) {
	env.Helper()
	env.await(what, func() bool { return sign() || slices.ContainsFunc(objects, env.isDeleted) })
	env.assertStay(objects...)
}

// outlastGrace creates an orphaned Service and waits until gleaner deletes it.
// By then, gleaner has had time to delete any object that was due earlier.
func (env *testEnv) outlastGrace() {
	env.Helper()
	env.awaitGone(env.create(fixture.Service(fmt.Sprint("canary-", serial.Add(1)))))
	// Another worker may still be sending a DELETE. No condition can show that none is.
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
		rules = append(rules, rbacv1.PolicyRule{
			APIGroups: []string{"*"}, Verbs: strings.Split(verbs, ","), Resources: strings.Split(resources, ","),
		})
	}
	env.create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: user}, Rules: rules})
	env.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: user},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: user}},
	})
	// The authorizer reads Roles from a cache, and gleaner exits at its start if it lacks a permission.
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: env.namespace, Verb: rules[0].Verbs[0], Resource: rules[0].Resources[0],
		},
	}}
	reviews := env.plane.Client.AuthorizationV1().SubjectAccessReviews()
	env.await("the Role to take effect", func() bool {
		answer, err := reviews.Create(env.Context(), review, metav1.CreateOptions{})
		env.must(err)
		return answer.Status.Allowed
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
