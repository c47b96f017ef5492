package integration

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

const companionKinds = "--kinds=job,service,configmap,secret,serviceaccount,role,rolebinding," +
	"persistentvolumeclaim,persistentvolume"

// createFunnelTask creates the objects that Funnel, a server for GA4GH task execution, creates
// for one task, except for the task's Jobs. expect is either exp.goes or exp.stays.
func (exp *expectations) createFunnelTask(id string, expect func(f.Object) f.Object) {
	account := "funnel-worker-sa-" + exp.namespace + "-" + id
	for _, o := range []f.Object{
		f.ConfigMap("funnel-worker-config-" + id), f.ServiceAccount(account), f.Role(account + "-role"),
		f.RoleBinding(account+"-binding", account+"-role", account),
		f.Claim("funnel-worker-pvc-" + id), f.Volume("funnel-worker-pv-"+id, exp.namespace, "funnel-worker-pvc-"+id),
	} {
		expect(f.OfTask(id, o))
	}
}

func TestSystemFunnel(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	executor := func(name, pvc string) f.Object {
		return f.Using(f.Labelled(f.Job(name), "app", "funnel-executor"),
			"{volumes: [{name: work, persistentVolumeClaim: {claimName: "+pvc+"}}]}")
	}
	exp.createFunnelTask("lost", exp.goes)
	exp.goes(executor("lost-0", "funnel-worker-pvc-lost"))
	exp.createFunnelTask("live", exp.stays)
	exp.stays(f.Job("live"))
	exp.stays(executor("live-0", "funnel-worker-pvc-live"))
	exp.stays(f.OfTask("lost", f.ServiceAccount("funnel-worker-sa-shared")))

	// This task's worker Job is gone, but its Pod still runs.
	account := "funnel-worker-sa-" + exp.namespace + "-draining"
	exp.stays(f.Using(f.Pod("draining-x7k2p", "draining"), "{serviceAccountName: "+account+"}"))
	exp.stays(f.OfTask("draining", f.ServiceAccount(account)))
	exp.stays(f.OfTask("draining", f.Role(account+"-role")))
	exp.stays(f.OfTask("draining", f.RoleBinding(account+"-binding", account+"-role", account)))
	exp.runAndCheck(companionKinds, "--convention=funnel")

	for _, order := range [][2]string{
		{"jobs", "persistentvolumeclaims"}, {"persistentvolumeclaims", "persistentvolumes"}, {"rolebindings", "roles"},
	} {
		if !exp.requests("delete", order[0])[0].At.Before(exp.requests("delete", order[1])[0].At) {
			t.Errorf("%s went before %s", order[1], order[0])
		}
	}
}

func TestWhatIsNotWatchedStillHoldsACompanion(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.goes(f.Of("gone", f.ConfigMap("unused")))
	exp.stays(f.ConfigMap("unlabelled"))
	exp.stays(f.Of("gone", f.Secret("mounted")))
	exp.stays(f.Using(f.Pod("server", ""), "{volumes: [{name: v, projected: {sources: [{secret: {name: mounted}}]}}]}"))
	exp.stays(f.Of("gone", f.Role("bound")))
	exp.stays(f.RoleBinding("unlabelled", "bound", "someone"))
	exp.stays(f.Of("gone", f.Volume(exp.namespace+"-claimed", exp.namespace, "unlabelled")))
	exp.stays(f.Claim("unlabelled"))
	dynamic := f.Volume(exp.namespace+"-dynamic", exp.namespace, "gone")
	dynamic.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	exp.stays(f.Of("gone", dynamic))
	verdicts := exp.plan(companionKinds)
	for name, want := range map[string]string{
		"configmap/unused": "wait job-gone", "configmap/unlabelled": "", "secret/mounted": "keep in-use",
		"role/bound": "keep in-use",
		"persistentvolume/" + exp.namespace + "-claimed": "keep claim-exists",
	} {
		if verdicts[name] != want {
			t.Errorf("plan says %q of %s, want %q", verdicts[name], name, want)
		}
	}
	exp.runAndCheck(companionKinds)
}

func TestJobThatTheCacheHasNotSeenSavesTheClaimThatItMounts(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("jobs")
	g := env.start("--kinds=pvc")
	stalled.Store(true)
	env.create(f.Using(f.Job("next"), "{volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"))
	pvc := env.create(f.Of("gone", f.Claim("data")))
	g.assertSavedByLiveCheck(pvc)
}

// responseRecorder keeps a copy of the API server's responses.
type responseRecorder struct {
	http.ResponseWriter
	mu   *sync.Mutex
	copy io.Writer
}

func (w responseRecorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w responseRecorder) Write(data []byte) (int, error) {
	w.mu.Lock()
	_, _ = w.copy.Write(data)
	w.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

func TestSecretDataNeverReachesGleaner(t *testing.T) {
	env := newTestEnv(t, bare)
	var mu sync.Mutex
	var received bytes.Buffer
	env.proxy.Set(func(w http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) {
		forward(responseRecorder{w, &mu, &received})
	})
	plain := env.create(f.Of("gone", f.Secret("plain")))
	// Because of the finalizer, the API server responds to this DELETE with the Secret instead of a Status.
	env.create(f.Held(f.Of("gone", f.Secret("held")), "example.com/hold"))
	env.plan("--kinds=secret")
	g := env.start("--kinds=secret", "--log-level=debug")
	env.awaitGone(plain)
	g.awaitMetric(2, "gleaner_deletions_total")
	g.stop()

	stored, err := os.ReadFile(env.store)
	env.must(err)
	mu.Lock()
	defer mu.Unlock()
	env.assertContains(received.String(), "example.com/hold")
	for place, text := range map[string]string{"replies": received.String(), "log": g.Output(), "store": string(stored)} {
		if strings.Contains(text, f.SecretData) ||
			strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(f.SecretData))) {
			t.Errorf("a Secret's data is in the %s", place)
		}
	}
}
