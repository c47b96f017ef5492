package policy_test

import (
	"fmt"
	"strings"
	"testing"

	f "gleaner/test/fixture"
)

func TestJobThatAnInitContainerWaitsForStays(t *testing.T) {
	job := func() f.Object { return f.Labelled(f.Succeeded("migrate", ago(day)), "app", "schema") }
	var rows []row
	for want, containers := range map[string][]string{
		"keep awaited": {
			`command: [kubectl, wait, --for=condition=complete, job/migrate]`,
			`command: [sh, -c, "kubectl wait --for condition=complete --timeout 5m jobs.batch other migrate"]`,
			`command: [sh, -c, "until [ \"$(kubectl get job migrate -o jsonpath='{.status.succeeded}')\" = 1 ]; do sleep 2; ` +
				`done"]`,
			`command: [sh, -c, "kubectl wait \\\n  job/migrate"]`,
			`command: [sh, -c, "timeout 600 sh -c \"kubectl wait job other \\\\\n migrate\""]`,
			`command: [sh, -c, "bash <<END\nkubectl wait job other \\\\\n migrate\nEND"]`,
			`command: [sh, -c, "bash <<'END'\necho \\\\\nkubectl wait job/migrate\nEND"]`,
			`command: [sh, -c, "bash -c 'kubectl wait job/migrate'"]`,
			`command: [sh, -c, "# Wait until it's done\n` +
				`until kubectl get job migrate -o jsonpath='{.status.succeeded}' | grep 1; do sleep 2; done"]`,
			`command: [sh, -c, "echo \"a 5\\\" b\"\nkubectl wait job/migrate\necho \"done\""]`,
			`command: [sh, -c, "kubectl wait job --all # wait for all"]`,
			`command: [sh, -c, "kubectl wait job --all --request-timeout 30s"]`,
			`command: [sh, -c, "kubectl get jobs > jobs.txt; grep migrate jobs.txt"]`,
			`command: [sh, -c, "kubectl get jobs,pods | grep migrate"]`,
			`command: [sh, -c, "JOB=mig; JOB=${JOB}rate; kubectl wait job/$JOB"]`,
			`command: [sh, -c, "j=other; for j in $(cat list); do kubectl wait job/$j; done"]`,
			`command: [sh, -c, "CHECK='kubectl get job migrate'; until $CHECK; do sleep 1; done"]`,
			`command: [sh, -c, "bash <<END\nkubectl wait job/migrate\nEND"]`,
			`command: [sh, -c, "kubectl wait job/migrate; echo 'never closed"]`,
			`command: [python, -c, "import subprocess\nsubprocess.run(['kubectl', 'wait', 'job/migrate'])"]`,
			`command: [sh, -c, "` + strings.Repeat("$(", 100_000) + ` kubectl wait job/migrate"]`,
			`args: [job-wr, migrate]`,
			`args: [job, -lapp=schema]`,
			`args: [job, "-l app in (schema, other)"]`,
			`command: [kubectl, wait, jobs, --selector, "job-name=migrate"]`,
			`command: [kubectl, wait, pod, -l, job-name=migrate]`,
			`command: [kubectl, wait, job, --all]`,
			`args: [job, "$(JOB)"], env: [{name: JOB, value: migrate}]`,
			`args: [job, "$(NAME)"], env: [{name: NAME, valueFrom: {configMapKeyRef: {name: c, key: k}}}]`,
			`command: [sh, -c, "for j in a b; do kubectl wait job/$j; done"]`,
			`command: [sh, -c, "curl $API/apis/batch/v1/namespaces/$NS/jobs/migrate"]`,
			`command: [/wait-for-job.sh, migrate]`,
			`command: [waiter, --job-name=migrate]`,
			`env: [{name: DEPENDENCY_JOBS, value: "db-init,migrate"}]`,
		},
		succeeded: {
			`command: [kubectl, wait, job/migrate-2]`,
			`command: [kubectl, -n, other, wait, job/migrate]`,
			`command: [sh, -c, "# kubectl get jobs would do too\nkubectl wait job other --timeout 5m"]`,
			`args: [job, -lapp=other]`,
			`args: [service, migrate]`,
			`command: [python, manage.py, migrate]`,
			`command: [sh, -c, "echo starting job $ID; ./migrate"]`,
			`command: [sh, -c, "echo 'waiting for the job'; kubectl wait job/other"]`,
			`command: [sh, -c, "NAME=other; kubectl wait job/$NAME"]`,
			`command: [sh, -c, "kubectl wait job other --timeout=$T"]`,
		},
	} {
		for _, container := range containers {
			rows = append(rows, row{name: fmt.Sprintf("%.100s", container), want: want,
				objects: given(job(), f.Using(f.Deployment("web"), "{initContainers: [{name: first, image: i, "+container+"}]}"))})
		}
	}
	elsewhere := f.In("shop",
		f.Using(f.StatefulSet("db", "db"),
			"{initContainers: [{name: first, command: [kubectl, wait, -n, batch, job/migrate]}]}"))
	inner := f.Owned(job(), due())
	run(t, asInstalled(append(rows,
		row{name: "from another namespace", objects: given(job(), elsewhere), want: "keep awaited", says: "shop/db"},
		row{name: "in a cascade", objects: given(due(), inner, elsewhere), want: dependentInUse},
	)))
}
