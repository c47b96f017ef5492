package pinned

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/process"
)

const everyKind = "--kinds=job,service,endpointslice,pod,jobset,pytorchjob,tfjob,xgboostjob,paddlejob,jaxjob,mpijob," +
	"trainjob,rayjob,volcanojob,configmap,secret,serviceaccount,role,rolebinding,pvc,pv"

func TestPlanOfEveryFixture(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "gleaner")
	_, err := process.Run(t.Context(), "go", "build", "-race", "-o", binary, "./cmd/gleaner")
	must(t, err)
	plane, err := controlplane.Start(t.Context())
	must(t, err)
	defer plane.Stop()
	for _, system := range systems {
		_, err := plane.Install(t.Context(), system)
		must(t, err)
	}
	addFixtures(func(o f.Object) f.Object {
		must(t, plane.Create(t.Context(), inNamespace(o)))
		return o
	})

	var text strings.Builder
	for _, flags := range [][]string{
		{},
		{everyKind},
		{
			"--kinds=job,service,configmap,serviceaccount", "--convention=funnel", "--adopt", "--missing-service-ttl=1h",
			"--allow-owner=CronJob.batch", "--keep-last=1",
		},
		{"--kinds=role,pv,sparkapplication", "--kind-file=internal/kinds/testdata/spark.yaml", "--namespace=batch"},
	} {
		output, err := process.Run(t.Context(), binary,
			append([]string{"plan", "--kubeconfig", plane.Kubeconfig, "--all", "-o", "json"}, flags...)...)
		must(t, err)
		fmt.Fprintln(&text, "# gleaner plan --all -o json", flags)
		writeItems(t, &text, output)
	}
	assertPinned(t, "plan.txt", text.String())
}

// writeItems writes a line for each item. It masks the UID and an orphan's deadline, which differ from run to run.
func writeItems(t *testing.T, text *strings.Builder, output string) {
	var list struct{ Items []map[string]string }
	must(t, json.Unmarshal([]byte(output), &list))
	for _, item := range list.Items {
		if item["uid"] != "" {
			item["uid"] = "UID"
		}
		at := item["deleteAt"]
		if at != "" && !strings.HasPrefix(at, past.Format("2006")) && !strings.HasPrefix(at, future.Format("2006")) {
			item["deleteAt"] = "AFTER THE GRACE PERIOD"
		}
		line, err := json.Marshal(item)
		must(t, err)
		fmt.Fprintf(text, "%s\n", line)
	}
}
