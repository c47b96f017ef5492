package informer_test

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// testEnv is real informers on an in-memory server. It is their handler and their log.
type testEnv struct {
	*testing.T
	*server

	mu     sync.Mutex
	cached map[string]bool
	synced bool
	up     map[string]bool
	log    strings.Builder
	// changeTakes is how long the handler needs for one change.
	changeTakes time.Duration
	// enabled is what is watched, if it is more than the server's kind.
	enabled   kinds.Set
	metrics   *metrics.Metrics
	informers *informer.Informers
}

// onFakeClock runs a test in which time passes only while every goroutine waits.
// The server starts with the object "first".
func onFakeClock(t *testing.T, kind *kinds.Kind, test func(*testEnv)) {
	synctest.Test(t, func(t *testing.T) {
		test(&testEnv{T: t, server: &server{kind: kind, served: []string{kind.Version}, names: []string{"first"}},
			cached: map[string]bool{}, up: map[string]bool{}})
	})
}

func (env *testEnv) start(namespaces ...string) {
	client, err := cluster.New(&rest.Config{Host: "http://server.invalid", Transport: env.server},
		&object.Reader{Features: kinds.Features{Kinds: env.enabled.With(env.kind)}})
	if err != nil {
		env.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	env.Cleanup(func() {
		stop()
		// A reflector that is backing off notices only afterwards that it has been stopped.
		time.Sleep(2 * time.Minute)
	})
	env.metrics = metrics.New(metrics.Options{Now: time.Now})
	options := informer.Options{
		Client: client, Kinds: env.enabled.With(env.kind), Namespaces: namespaces,
		Metrics: env.metrics, Log: slog.New(slog.NewTextHandler(env, nil)),
	}
	env.informers = informer.New(options, env)
	if err := env.informers.Start(ctx); err != nil {
		env.Fatal(err)
	}
	env.wait(2 * time.Second)
}

func (env *testEnv) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (env *testEnv) Write(line []byte) (int, error) {
	env.mu.Lock()
	defer env.mu.Unlock()
	return env.log.Write(line)
}

func (env *testEnv) Changed(old, current *object.Object) {
	time.Sleep(env.changeTakes)
	env.mu.Lock()
	defer env.mu.Unlock()
	if old != nil {
		delete(env.cached, old.Name)
	}
	if current != nil {
		env.cached[current.Name] = true
	}
}

func (env *testEnv) Filled(*kinds.Kind) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.synced = true
}

func (*testEnv) Listed(*kinds.Kind, string)            {}
func (*testEnv) Served(*kinds.Kind, string, bool)      {}
func (*testEnv) ListFailed(*kinds.Kind, string)        {}
func (*testEnv) Forbidden(*kinds.Kind, string, string) {}

func (env *testEnv) WatchingIn(_ *kinds.Kind, namespace string, up bool) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.up[namespace] = up
}

func (env *testEnv) isUp(namespace string) bool {
	env.mu.Lock()
	defer env.mu.Unlock()
	return env.up[namespace]
}

func (env *testEnv) exports(series string) bool {
	scrape := httptest.NewRecorder()
	env.metrics.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(env.Context(), http.MethodGet, "/metrics", nil))
	return strings.Contains(scrape.Body.String(), series)
}

func (env *testEnv) logged(text string) int {
	env.mu.Lock()
	defer env.mu.Unlock()
	return strings.Count(env.log.String(), text)
}

// assertHealthy checks that the cache has synced, holds just the named objects, and counts as fresh.
func (env *testEnv) assertHealthy(names ...string) {
	env.Helper()
	env.mu.Lock()
	defer env.mu.Unlock()
	if cached := slices.Sorted(maps.Keys(env.cached)); !env.synced || !env.up[""] || !slices.Equal(cached, names) {
		env.Fatalf("synced: %v; up: %v; cached: %v, want %v; the log:\n%s", env.synced, env.up, cached, names,
			env.log.String())
	}
}
