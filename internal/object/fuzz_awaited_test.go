package object_test

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"mvdan.cc/sh/v3/syntax"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

func initContainerAwaits(t *testing.T, reader *object.Reader, command []string, raw *batchv1.Job) bool {
	web := fixture.Deployment("web")
	web.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "first", Image: "i", Command: command}}
	deployment, job := trimmedBy(t, reader, kinds.Deployment, web), trimmedBy(t, reader, kinds.Job, raw)
	awaited, all := deployment.Targets(object.Awaits), job.Key
	all.Name = object.AnyName
	return slices.Contains(awaited, job.Key) || (slices.Contains(awaited, all) && deployment.Awaits(job))
}

// isCommandAt reports whether a shell finds a whole command between two offsets. The script is only parsed.
func isCommandAt(script string, start, end int) (found bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		found = found || (isCall && int(call.Pos().Offset()) == start && int(call.End().Offset()) == end)
		return true
	})
	return found
}

// No lines around a wait hide it, as long as a shell would still take it for a command.
func FuzzAwaited(f *testing.F) {
	waits := []string{
		"kubectl wait --for=condition=complete job/NAME", "kubectl -n batch get jobs.batch 'NAME' -o json",
		"oc wait \\\n  job \\\n  NAME", `sh -c "kubectl wait job NAME"`, "wait_for.sh job-wr NAME",
		"kubectl wait job --all", "curl $API/apis/batch/v1/namespaces/batch/jobs/NAME",
		"sh -c \"kubectl get \\\n  job NAME\"",
	}
	for i, around := range [][2]string{
		{"set -eu", "echo done"}, {"# it's late\nuntil", "do sleep ${PAUSE:-2}; done"}, {"A=b; echo \"$A\" $(date) `", "`"},
		{"cat <<END\n'\nEND\nf() {", "}; f"}, {"case $1 in a)", ";; esac"}, {"for j in a b; do X=$(", "); done"},
		{"API=https://a; read B", "exit $((1 + $?))"}, {"if", "then :; fi"},
	} {
		f.Add(around[0], uint8(i), "migrate", around[1])
	}
	// The backslash at the end of the first line does not continue it.
	f.Add(`echo C:\\`, uint8(0), "migrate", "")
	f.Add(`echo ${A:-<<true }`, uint8(0), "migrate", "true")
	f.Add(`echo '${' "}'"`, uint8(0), "migrate", "")
	reader := readerOfAllKinds()
	f.Fuzz(func(t *testing.T, before string, which uint8, name, after string) {
		wait := strings.ReplaceAll(waits[int(which)%len(waits)], "NAME", name)
		script, start := before+"\n"+wait+"\n"+after, len(before)+1
		// Every script is read, because none may crash gleaner.
		isAwaited := initContainerAwaits(t, reader, []string{"sh", "-c", script}, fixture.Job(name))
		if !isAwaited && validation.IsDNS1123Subdomain(name) == nil && isCommandAt(script, start, start+len(wait)) {
			t.Errorf("the wait was not found in %q", script)
		}
	})
}
