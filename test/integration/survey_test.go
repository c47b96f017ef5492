package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/report"
	f "gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

func (env *testEnv) survey() (found report.Survey) {
	env.Helper()
	env.must(json.Unmarshal([]byte(env.output(append([]string{"survey", "-o=json"}, env.scope...)...)), &found))
	return found
}

func sizeText(s report.SurveySize) string {
	return fmt.Sprintf("%d, %d Pods, %.0f GiB", s.Objects, s.Pods, s.Claims.GiB)
}

// removalsOf leaves out the rows that remove nothing.
func removalsOf(found report.Survey) map[string]string {
	rows := map[string]string{}
	for _, r := range found.Removals {
		if r.Objects > 0 {
			rows[strings.Join(append([]string{r.Kind + r.Convention}, r.With...), "+")] = sizeText(r.SurveySize)
		}
	}
	return rows
}

func pilesOf(found report.Survey) map[string]string {
	rows := map[string]string{}
	for _, p := range found.ByReason {
		rows[strings.TrimSpace(p.Kind+" "+p.Reason+" "+p.Detail+" "+p.Also)] =
			strings.TrimSpace(sizeText(p.SurveySize) + " " + p.Setting)
	}
	return rows
}

func (env *testEnv) assertRows(got, want map[string]string) {
	env.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		env.Errorf("the survey differs (-want +got):\n%s", diff)
	}
}

// starterValues returns the survey's values file as it is, and with every setting in it turned on. It checks that
// gleaner and the chart take both.
func (env *testEnv) starterValues() (starter, everything string) {
	env.Helper()
	text := env.output(append([]string{"survey", "-o=values"}, env.scope...)...)
	env.assertContains(text, "\ndryRun: true\n")
	starter = env.writeFile("starter.yaml", text)
	everything = env.writeFile("everything.yaml", regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(text, "$1"))
	env.output("check", "--strict", "--config", starter)
	helm, err := process.Tool(env.Context(), "helm")
	env.must(err)
	for _, file := range []string{starter, everything} {
		env.output("check", "--config", file)
		_, err := process.Run(env.Context(), helm, "template", "charts/gleaner",
			"--set=image.repository=example.invalid/gleaner", "--values", file)
		env.must(err)
	}
	return starter, everything
}

// goingUnder returns the objects that plan finds due or waiting under a values file.
func (env *testEnv) goingUnder(values string) (names []string) {
	env.Helper()
	for _, item := range env.items("plan", "--config", values) {
		names = append(names, item.Name)
	}
	slices.Sort(names)
	return names
}

func (env *testEnv) assertGoUnder(values string, want ...string) {
	env.Helper()
	slices.Sort(want)
	if diff := cmp.Diff(want, env.goingUnder(values)); diff != "" {
		env.Errorf("other objects go under %s (-want +got):\n%s", values, diff)
	}
}

func TestSurveyTriesEveryKindAndConvention(t *testing.T) {
	env := newTestEnv(t, private(t))
	for _, system := range []f.System{f.JobSet, f.Workflow} {
		_, err := env.plane.Install(t.Context(), system)
		env.must(err)
	}
	train := env.create(f.Succeeded("train", longAgo))
	env.create(f.Owned(f.FinishedPod("train-0", "train", longAgo), train))
	env.create(f.Service("train"))
	env.create(f.Succeeded("recent", time.Now()))
	env.create(f.FinishedPod("bare", "none", longAgo))
	env.create(f.Argo("etl", "Succeeded", longAgo))
	sweep := env.create(f.JobSet.Ended("sweep", "Completed", longAgo))
	workers := env.create(f.Owned(f.Succeeded("sweep-workers", longAgo), sweep))
	env.create(f.Owned(f.FinishedPod("sweep-workers-0", "sweep-workers", longAgo), workers))
	env.create(f.Owned(f.Claim("checkpoints"), sweep))
	env.create(f.Owned(f.Claim("output"), env.create(f.Succeeded("with-claim", longAgo))))
	env.create(f.Of("gone", f.ConfigMap("settings")))
	env.create(f.Of("gone", f.Secret("token")))
	env.create(f.Labelled(f.Secret("of-runner"), "runner-pod", "killed"))
	env.create(f.Labelled(f.Job("task-0"), "app", "funnel-executor"))
	env.create(f.Labelled(f.Labelled(f.ConfigMap("executors"), "spark-app-selector", "a"), "spark-role", "executor"))
	env.create(f.Labelled(f.Labelled(f.Succeeded("run", longAgo), "dagster/run-id", "1"),
		"app.kubernetes.io/instance", "dagster"))
	env.create(f.In("kube-system", f.Succeeded("of-kubernetes", longAgo)))

	env.scope = nil
	found := env.survey()
	env.assertRows(removalsOf(found), map[string]string{
		"job": "2, 1 Pods, 0 GiB", "service": "1, 0 Pods, 0 GiB", "pod": "1, 1 Pods, 0 GiB",
		"workflow": "1, 0 Pods, 0 GiB", "jobset": "1, 1 Pods, 1 GiB", "persistentvolumeclaim": "1, 0 Pods, 1 GiB",
		"configmap": "1, 0 Pods, 0 GiB", "secret": "1, 0 Pods, 0 GiB", "arc+secret": "1, 0 Pods, 0 GiB",
		"funnel": "1, 0 Pods, 0 GiB", "spark": "1, 0 Pods, 0 GiB", "dagster": "1, 0 Pods, 0 GiB",
	})
	env.assertRows(pilesOf(found), map[string]string{})
	if job := found.Removals[0]; job.Due != 1 || job.Oldest.Unix() != longAgo.Unix() {
		t.Errorf("one Job is due, since %v, but the survey says %+v", longAgo, job)
	}
	listed := map[string]bool{}
	for _, r := range env.proxy.Requests(func(proxy.Request) bool { return true }) {
		if r.HTTP.Method != http.MethodGet || (r.Verb == "list" && listed[r.Resource]) {
			t.Errorf("the survey sent %s %s, which writes or repeats a list", r.HTTP.Method, r.HTTP.URL)
		}
		listed[r.Resource] = r.Verb == "list" && r.Resource != ""
	}

	env.assertContains(env.output("survey"), "A finished Job then goes with", "running. gleaner cannot restore a Secret.")
	starter, everything := env.starterValues()
	harmless := []string{"train", "recent", "bare", "etl", "settings", "executors", "run"}
	env.assertGoUnder(starter, harmless...)
	env.assertGoUnder(everything, append(harmless, "sweep", "with-claim", "token", "of-runner", "task-0")...)
}

func TestSurveyNamesTheSettingThatReachesEachPile(t *testing.T) {
	env := newTestEnv(t, bare)
	nightly := env.create(f.CronJob("nightly"))
	for _, name := range []string{"nightly-20000001", "nightly-20000002"} {
		env.create(f.Owned(f.FinishedPod(name+"-0", name, longAgo), env.create(f.Owned(f.Succeeded(name, longAgo), nightly))))
	}
	env.create(f.Labelled(f.Annotated(f.Succeeded("hook", longAgo), "helm.sh/hook", "post-install"),
		"app.kubernetes.io/managed-by", "Helm"))
	env.create(f.Owned(f.Failed("nightly-20000000", longAgo), nightly))
	env.create(f.OfReplicaSet(f.FinishedPod("evicted", "none", longAgo)))
	env.create(f.Waiting(f.Pod("typo", "none"), "ImagePullBackOff"))
	env.create(f.Annotated(f.Succeeded("for-ever", longAgo), "gleaner/ttl", "never"))
	env.create(f.Kept(f.Succeeded("baseline", longAgo)))
	env.delete(env.create(f.Held(f.ConfigMap("blocked"), "example.com/hold")))
	env.create(f.Claim("forgotten"))
	// None of these is clutter.
	env.create(f.UserOf(env.create(f.Claim("mounted")), f.Deployment("web")))
	env.create(f.Owned(f.FinishedPod("running-0", "running", longAgo), env.create(f.Job("running"))))
	env.create(f.Selecting("postgres", "app", "postgres"))

	found := env.survey()
	env.assertRows(removalsOf(found), map[string]string{})
	env.assertRows(pilesOf(found), map[string]string{
		"job owned CronJob":             "2, 2 Pods, 0 GiB allowOwners: [CronJob.batch]",
		"job owned CronJob, superseded": "1, 0 Pods, 0 GiB supersededTTL: 24h",
		"job managed helm.sh/hook": `1, 0 Pods, 0 GiB managedMarkers: [helm.sh/hook-, ` +
			`"app.kubernetes.io/managed-by=Helm-"]`,
		"pod owned ReplicaSet":                   "1, 1 Pods, 0 GiB evictedPodTTL: 24h",
		"pod unfinished cannot start":            "1, 1 Pods, 0 GiB stuckTTL: 24h",
		"job ttl-mark":                           "1, 0 Pods, 0 GiB maxTTL: 30d",
		"job keep-mark":                          "1, 0 Pods, 0 GiB",
		"configmap terminating example.com/hold": "1, 0 Pods, 0 GiB",
		"persistentvolumeclaim unmounted":        "1, 0 Pods, 1 GiB rules[].maxAge: 90d",
	})
	if g := found.ByNamespace; len(g) != 1 || g[0].Objects != 10 || g[0].Setting != "allowOwners: [CronJob.batch]" {
		t.Errorf("by namespace, the survey has %+v", g)
	}
	if g := found.ByCreator; len(g) != 2 || g[0].Name != "integration.test" || g[1].Name != "helm.sh/hook" {
		t.Errorf("by creator, the survey has %+v", g)
	}
	starter, everything := env.starterValues()
	env.assertGoUnder(starter)
	env.assertGoUnder(everything, "nightly-20000000", "nightly-20000001", "nightly-20000002",
		"hook", "evicted", "typo", "for-ever")
}

func TestSurveyFindsWorkThatNeverEnds(t *testing.T) {
	env := newTestEnv(t, bare)
	started := func(name string) *corev1.Pod {
		return f.Labelled(f.StartedPod(name, longAgo), "example.com/disposable", "true")
	}
	env.create(started("lost"))
	env.create(f.Labelled(f.Claim("forgotten"), "example.com/disposable", "true"))
	nightly := env.create(f.CronJob("nightly"))
	scheduled := f.Owned(f.StartedJob("cron", longAgo, 1), nightly)
	for _, job := range []f.Object{f.StartedJob("meshed", longAgo, 1), scheduled} {
		env.create(f.StalledPod(job.GetName()+"-0", env.create(job), "istio-proxy", longAgo))
	}
	// None of these is clutter.
	env.create(f.StartedPod("fresh", time.Now()))
	env.create(f.Pod("queued", "none"))
	env.create(f.OfReplicaSet(started("web")))
	env.create(f.Annotated(started("deployed"), "meta.helm.sh/release-name", "shop"))

	env.assertRows(pilesOf(env.survey()), map[string]string{
		"pod unfinished for over 7d":                          "1, 1 Pods, 0 GiB rules[].maxAge: 7d",
		"persistentvolumeclaim unmounted":                     "1, 0 Pods, 1 GiB rules[].maxAge: 90d",
		"job unfinished sidecar":                              "1, 1 Pods, 0 GiB sidecarTTL: 1h",
		"job unfinished sidecar allowOwners: [CronJob.batch]": "1, 1 Pods, 0 GiB sidecarTTL: 1h",
	})
	starter, everything := env.starterValues()
	env.assertGoUnder(starter)
	env.assertGoUnder(everything, "lost", "forgotten", "meshed", "cron")
}

func TestSurveyLeavesWhatExpiresWhileItRunsAsAComment(t *testing.T) {
	env := newTestEnv(t, bare)
	env.must(env.annotate(f.Namespace(env.namespace), "gleaner/expires", "2020-01-01"))
	preview := env.create(f.Annotated(f.Deployment("preview"), "gleaner/expires", "2020-01-01"))
	env.create(f.Owned(f.Pod("preview-0", "none"), env.create(f.ReplicaSetOf(preview))))
	env.create(f.Annotated(f.Deployment("demo"), "janitor/expires", "2020-01-01"))
	env.create(f.Annotated(f.Pod("debug", "none"), "gleaner/expires", "2020-01-01"))
	env.create(f.Deployment("production"))
	env.assertRows(removalsOf(env.survey()), map[string]string{
		"deployment": "1, 1 Pods, 0 GiB", "pod": "1, 1 Pods, 0 GiB", "janitor+deployment": "1, 0 Pods, 0 GiB",
	})
	starter, everything := env.starterValues()
	env.assertGoUnder(starter)
	env.assertGoUnder(everything, "preview", "demo", "debug")
}

func TestSurveyFindsQuotasThatLeftoversFill(t *testing.T) {
	env := newTestEnv(t, bare)
	for i := range 3 {
		job := env.create(f.Succeeded(fmt.Sprint("run-", i), time.Now()))
		env.create(f.Owned(f.FinishedPod(job.GetName()+"-0", job.GetName(), time.Now()), job))
	}
	env.create(f.Job("running"))
	quota := func(name, hard string) {
		env.create(f.Parse("{apiVersion: v1, kind: ResourceQuota, metadata: {name: " + name + "}, " +
			"spec: {hard: " + hard + "}}"))
	}
	// Kubernetes counts a Pod that has ended under count/pods, but not under pods.
	quota("tight", "{count/jobs.batch: 4, count/pods: 5, pods: 3, cpu: 1}")
	quota("roomy", "{count/jobs.batch: 6}")
	got := map[string]string{}
	for _, q := range env.survey().Quotas {
		got[q.Name+" "+q.Resource] = fmt.Sprintf("%d of %d, %s", q.Leftovers, q.Hard, q.Setting)
	}
	env.assertRows(got, map[string]string{
		"tight count/jobs.batch": "3 of 4, succeededTTL: 1h", "tight count/pods": "3 of 5, podTTL: 1h",
	})
	env.starterValues()
	env.assertContains(env.output("survey", "-n", env.namespace), env.namespace+"/tight",
		"succeededTTL: 1h (for 3 objects)", "A row applies only once it is turned on.")
}

func TestSurveyGoesOnPastWhatItMayNotRead(t *testing.T) {
	env := newTestEnv(t, private(t))
	_, err := env.plane.Install(t.Context(), f.Workflow)
	env.must(err)
	env.createDue("old", 2)
	env.create(f.Service("leaked"))
	env.create(f.UserOf(env.create(f.Claim("mounted")), f.Pod("user", "none")))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "workflows" {
			proxy.Fail(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		} else {
			forward(w)
		}
	})
	env.actAs("get,list namespaces,jobs,services,endpointslices,persistentvolumeclaims")
	found := env.survey()
	// Without the Pods, nothing shows whether the Service and the claim are in use.
	env.assertRows(removalsOf(found), map[string]string{"job": "2, 0 Pods, 0 GiB"})
	env.assertRows(pilesOf(found), map[string]string{})
	stdout, stderr, _ := env.command("survey", "-n", env.namespace)
	env.assertContains(stdout, "NOT READ", "\nsecrets ", "\npods ", "\nresourcequotas ", "\nworkflows.argoproj.io ",
		"could not be tried: service")
	env.assertContains(stderr, "Trying each kind and convention")
	env.starterValues()

	if _, stderr, code := env.command("survey"); code != 1 || !strings.Contains(stderr, "--namespace") {
		t.Errorf("without the right to list Namespaces, the survey exited with %d: %s", code, stderr)
	}
}

func TestSurveyKeepsNamesAsText(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Annotated(f.Succeeded("marked", longAgo), "app.kubernetes.io/managed-by", "x\ndryRun: false\n\x1b[2J"))
	env.create(f.Annotated(f.Succeeded("quoted", longAgo), "app.kubernetes.io/managed-by", `a: "b" #]`))
	env.create(f.Changed(f.FinishedPod("owned", "none", longAgo), func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "example.com/v1", Kind: "A\u2028dryRun: false\t\u009b", Name: "a", UID: "a"},
		}
	}))
	if piles := env.survey().ByReason; len(piles) != 3 {
		t.Errorf("want three piles, got %+v", piles)
	}
	for _, format := range []string{"table", "values", "json", "yaml"} {
		output := env.output("survey", "-n", env.namespace, "-o", format)
		isControl := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
		if strings.ContainsFunc(output, isControl) || strings.Contains(output, "\ndryRun: false") {
			t.Errorf("-o %s lets a name through: %q", format, output)
		}
	}
	starter, everything := env.starterValues()
	env.assertGoUnder(starter)
	env.assertGoUnder(everything, "quoted")
}

func TestSurveyOfAMistypedNamespaceFails(t *testing.T) {
	env := newTestEnv(t, bare)
	if _, stderr, code := env.command("survey", "-n", "taem-a"); code != 2 || !strings.Contains(stderr, `"taem-a"`) {
		t.Errorf("the survey exited with %d: %s", code, stderr)
	}
}

func TestSurveyTurnsOnNothingThatTakesDataOrRunningWork(t *testing.T) {
	timed := func(job f.Object) f.Object { return f.Annotated(job, "gleaner/ttl", "1h") }
	for name, create := range map[string]func(*testEnv){
		"a Job that expires while it runs": func(env *testEnv) {
			env.create(f.Annotated(f.Job("running"), "gleaner/expires", "2020-01-01"))
		},
		"a Job with a claim": func(env *testEnv) {
			env.create(f.Owned(f.Claim("data"), env.create(timed(f.Succeeded("results", longAgo)))))
		},
		"a claim that goes later": func(env *testEnv) {
			env.create(f.Owned(f.Claim("data"), env.create(timed(f.Job("running")))))
		},
		"claims that may not be read": func(env *testEnv) {
			env.forbid(func(r proxy.Request) bool { return r.Resource == "persistentvolumeclaims" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.create(f.Succeeded("old", longAgo))
			create(env)
			env.assertContains(env.output("survey", "-o=values", "-n", env.namespace),
				"\nkinds:\n", "\n  # - job\n", "\n  - endpointslice\n")
		})
	}
}
