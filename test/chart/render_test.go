package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestBadValuesFailWithTheReason(t *testing.T) {
	for values, want := range map[string]string{
		"dryrun: false":                            "dryrun",
		"persistence: {enable: false}":             "enable",
		"dryRun: null":                             "dryRun",
		`dryRun: "false"`:                          "dryRun",
		"customKinds: [{name: x}]":                 "needs name, apiVersion",
		"extraArgs: [--config=/a]":                 "Use the value rules",
		"extraArgs: [--once]":                      "cannot hold --once",
		"archive: file:///archive":                 "goes with the Pod",
		"archive: file:///var/lib/gleaner-archive": "goes with the Pod",
		"{archive: 'file:///var/lib/gleaner/a', persistence: {enabled: false}}": "goes with the Pod",
		"{archive: 'file:///var/lib/gleaner/a/b', extraVolumes: [{name: a, emptyDir: {}}], " +
			"extraVolumeMounts: [{name: a, mountPath: /var/lib/gleaner/a}]}": "goes with the Pod",
		"kinds: []":                                       "kinds",
		"kinds: [replicaset]":                             "is not a kind",
		`namespaces: [""]`:                                "only empty names",
		"namespaces: [a/b]":                               "not a namespace's name",
		"image: {digest: latest}":                         "must be sha256",
		"replicaCount: 2":                                 "cannot share one ReadWriteOnce claim",
		"extraArgs: [--dry-run=false]":                    "Use the value dryRun",
		"serviceAccount: {create: false}":                 "needs serviceAccount.name",
		"persistence: {enabled: false, existingClaim: x}": "would not be used",
		"{replicaCount: 2, persistence: {enabled: false}, leaderElection: {enabled: false}}": "every replica would delete",
	} {
		if _, err := Try(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
	if _, err := Try(t, "", "--set=image.repository="); err == nil || !strings.Contains(err.Error(), "make image") {
		t.Errorf("no image: got %v", err)
	}
}

func TestNumbersAndOddStringsArriveIntact(t *testing.T) {
	release := Render(t, `{extraArgs: ["--context=$(HOME) $$", "--selector=a=$b"], global: {password: x}}`, Everything)
	for _, want := range []string{`--context=arn:aws:eks #1: "it's" {{ odd }}`, "--context=$$(HOME) $$$$"} {
		if !slices.Contains(release.Args(t), want) {
			t.Errorf("want %s in %q", want, release.Args(t))
		}
	}
	config := release.Config(t)
	for _, want := range []string{"deleteBudget: 10000000", "succeededTTL: 0", `- "1234567"`, "- --selector=a=$b"} {
		if !strings.Contains(config, want+"\n") {
			t.Errorf("want %s in %s", want, config)
		}
	}
	if strings.Contains(config, "password") || strings.Contains(config, "extraEnv") {
		t.Errorf("the ConfigMap holds values that gleaner does not read: %s", config)
	}
	pod := release.Deployment(t).Spec.Template
	if image := pod.Spec.Containers[0].Image; !strings.HasSuffix(image, ":20300101") ||
		pod.Labels["cost-centre"] != "1234567" || pod.Labels["app.kubernetes.io/name"] != "gleaner" {
		t.Errorf("the image is %s, and the labels are %v", image, pod.Labels)
	}
}

func TestArchiveGetsItsRightsAndCredentialsOnlyIfItIsOn(t *testing.T) {
	const claim = "extraVolumes: [{name: a, persistentVolumeClaim: {claimName: a}}], " +
		"extraVolumeMounts: [{name: a, mountPath: /a/}]"
	for values, readsLogs := range map[string]bool{
		"dryRun: false":      false,
		"archive: s3://logs": false,
		"{dryRun: false, archive: 's3://logs', archiveOutcomes: none}":                                           false,
		"{dryRun: false, archive: 's3://logs', archiveOutcomes: none, rules: [{name: a, archiveOutcomes: all}]}": true,
		"{dryRun: false, archive: 'file:///var/lib/gleaner/archive'}":                                            true,
		"{dryRun: false, archive: 'file:///a', " + claim + "}":                                                   true,
	} {
		if roles := fmt.Sprint(All[rbacv1.ClusterRole](t, Render(t, values), "ClusterRole")); strings.Contains(roles,
			"[pods/log]") != readsLogs {
			t.Errorf("%s: the roles are %s", values, roles)
		}
	}
	container := Render(t, "", Everything).Deployment(t).Spec.Template.Spec.Containers[0]
	if container.EnvFrom[0].SecretRef.Name != "s3" || !slices.Contains(container.Env,
		corev1.EnvVar{Name: "AWS_ENDPOINT_URL", Value: "https://s3.example.invalid"}) {
		t.Errorf("the environment is %v and %v", container.Env, container.EnvFrom)
	}
}

func TestCheckRunsWithThePodsSettingsBeforeEveryChange(t *testing.T) {
	release := Render(t, "failedTTL: 3600", "--no-hooks=false")
	check, files := All[batchv1.Job](t, release, "Job")[0], All[corev1.ConfigMap](t, release, "ConfigMap")
	args := check.Spec.Template.Spec.Containers[0].Args
	if args[0] != "check" || !slices.Equal(args[1:], release.Args(t)[1:]) ||
		len(files) != 2 || !maps.Equal(files[0].Data, files[1].Data) {
		t.Errorf("the check has the arguments %q, and the files are %v", args, files)
	}
	if hooks := check.Annotations["helm.sh/hook"]; hooks != "pre-install,pre-upgrade,pre-rollback" {
		t.Errorf("the check runs at %s", hooks)
	}
}

func TestPodNeverMountsTheValuesOfAnotherRevision(t *testing.T) {
	mounted := func(values string) string {
		release := Render(t, values)
		name := release.Deployment(t).Spec.Template.Spec.Volumes[1].ConfigMap.Name
		if created := All[corev1.ConfigMap](t, release, "ConfigMap")[0].Name; created != name {
			t.Errorf("the Pod mounts %s, but the chart creates %s", name, created)
		}
		return name
	}
	if name := mounted(""); name == mounted("dryRun: false") {
		t.Errorf("a dry run and a live run both mount %s", name)
	}
}

func TestTagLeftBlankIsTheChartsVersion(t *testing.T) {
	image := func(values string) string {
		return Render(t, values).Deployment(t).Spec.Template.Spec.Containers[0].Image
	}
	if got, want := image("image:\n  tag:\n"), image(""); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStoreIsOnAClaimUnlessThereAreStandbys(t *testing.T) {
	for values, want := range map[string]struct {
		pvc     string
		created int
	}{
		"":                                  {"gleaner", 1},
		"persistence: {existingClaim: old}": {"old", 0},
		"{replicaCount: 2, persistence: {enabled: false}}": {"", 0},
	} {
		release := Render(t, values)
		spec, pvc := release.Deployment(t).Spec, ""
		if source := spec.Template.Spec.Volumes[0].PersistentVolumeClaim; source != nil {
			pvc = source.ClaimName
		}
		if created := len(All[corev1.PersistentVolumeClaim](t, release, "PersistentVolumeClaim")); pvc != want.pvc ||
			created != want.created || spec.Strategy.Type != "Recreate" {
			t.Errorf("%q: PVC %q, %d created, strategy %s", values, pvc, created, spec.Strategy.Type)
		}
	}
}

func TestTwoReleasesShareNoObject(t *testing.T) {
	for _, values := range []string{"dashboards: {enabled: true, namespace: grafana}", "namespaces: [batch]"} {
		seen := map[string]bool{}
		for _, o := range slices.Concat(Render(t, values), Render(t, values, "--namespace=other")) {
			id := o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
			if seen[id] {
				t.Errorf("both have %s", id)
			}
			seen[id] = true
		}
	}
}

func TestDashboardsReachTheSidecar(t *testing.T) {
	boards := All[corev1.ConfigMap](t, Render(t, "dashboards: {enabled: true}"), "ConfigMap")
	boards = slices.DeleteFunc(boards, func(m corev1.ConfigMap) bool { return m.Data["values.yaml"] != "" })
	if len(boards) != 2 {
		t.Fatalf("%d ConfigMaps", len(boards))
	}
	for _, m := range boards {
		for name, text := range m.Data {
			if !json.Valid([]byte(text)) || m.Labels["grafana_dashboard"] != "1" {
				t.Errorf("%s is not JSON, or has the labels %v", name, m.Labels)
			}
		}
	}
}

func TestImageCanBePinnedByDigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for tag, want := range map[string]string{"": "gleaner@" + digest, "1.2": "gleaner:1.2@" + digest} {
		image := Render(t, fmt.Sprintf("image: {tag: %q, digest: %q}", tag,
			digest)).Deployment(t).Spec.Template.Spec.Containers[0].Image
		if image != "example.invalid/"+want {
			t.Errorf("got %s, want %s", image, want)
		}
	}
}

func TestServiceHasAValidNameOfItsOwnWhateverTheReleaseIsCalled(t *testing.T) {
	seen := map[string]bool{}
	for _, release := range []string{"1team", "team.a", "team-a", strings.Repeat("1", 53)} {
		name := All[corev1.Service](t, Render(t, "", "--name-template="+release), "Service")[0].Name
		if problems := validation.IsDNS1035Label(name); len(problems) > 0 || seen[name] {
			t.Errorf("%s: the Service is called %s: %v", release, name, problems)
		}
		seen[name] = true
	}
}

func TestAlertsMatchTheJobThatIsScraped(t *testing.T) {
	release := Render(t, "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true, job: mine}}")
	if text := fmt.Sprint(release[len(release)-2].Object, release[len(release)-1].Object); !strings.Contains(text,
		"replacement:mine") || !strings.Contains(text, `job="mine"`) {
		t.Errorf("got %s", text)
	}
}

func TestClaimThatHoldsAnArchiveOutlivesTheRelease(t *testing.T) {
	for values, want := range map[string]string{
		"archive: file:///var/lib/gleaner/archive": "keep",
		"archive: s3://var/lib/gleaner":            "",
		"{archive: 'file:///a', extraVolumes: [{name: a, persistentVolumeClaim: {claimName: a}}], " +
			"extraVolumeMounts: [{name: a, mountPath: /a}]}": "",
	} {
		if got := All[corev1.PersistentVolumeClaim](t, Render(t, values),
			"PersistentVolumeClaim")[0].Annotations["helm.sh/resource-policy"]; got != want {
			t.Errorf("%s: the resource policy is %q", values, got)
		}
	}
}

func TestGuardsAndAllowedOwnersMayBeListed(t *testing.T) {
	for _, c := range []struct {
		values, group, resource string
		want                    bool
	}{
		{"", "", "secrets", true},
		{"guardKinds: [Pods, pvc]", "", "secrets", false},
		{"guardKinds: [none]", "argoproj.io", "workflows", true},
		{"kinds: [endpointslice]", "", "secrets", false},
		{"", "argoproj.io", "cronworkflows", false},
		{"allowOwners: [CronWorkflow.argoproj.io]", "argoproj.io", "cronworkflows", true},
		{"allowOwners: [BackupPolicy.example.com]", "example.com", "backuppolicies", true},
	} {
		got := slices.ContainsFunc(All[rbacv1.ClusterRole](t, Render(t, c.values), "ClusterRole")[0].Rules,
			func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, c.group) && slices.Contains(rule.Resources, c.resource) &&
					slices.Contains(rule.Verbs, "list")
			})
		if got != c.want {
			t.Errorf("%q: %s may be listed: %v", c.values, c.resource, got)
		}
	}
}
