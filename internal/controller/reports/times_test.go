package reports

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, values string) *config.Compiled {
	t.Helper()
	set, file := pflag.NewFlagSet("run", pflag.ContinueOnError), filepath.Join(t.TempDir(), "values.yaml")
	flags := config.DaemonFlags(set)
	must(t, os.WriteFile(file, []byte(values), 0o600))
	must(t, set.Parse([]string{"--config", file}))
	c, err := flags.Load()
	must(t, err)
	return c
}

func readNamespace(t *testing.T, c *config.Compiled, namespace *corev1.Namespace) *object.Object {
	t.Helper()
	o, err := c.Reader.Read(kinds.Namespace, namespace)
	must(t, err)
	return o
}

func TestEveryTimeHasItsWording(t *testing.T) {
	eachTime(&policy.Settings{}, func(key string, _ time.Duration) {
		if _, found := wordings[key]; !found {
			t.Errorf("tenants would see the setting %s under that name", key)
		}
	})
}

func TestReportShowsTheTimesOfItsOwnNamespace(t *testing.T) {
	for name, c := range map[string]struct{ values, mark, says, omits string }{
		"the defaults":   {values: "{}", says: "succeeded 24h after it finished A workload that failed 7d", omits: "never"},
		"never":          {values: "failedTTL: never", says: "A workload that failed stays", omits: "Notice"},
		"no workload":    {values: "kinds: [service]", says: "left behind 30m", omits: "succeeded"},
		"a selector":     {values: "selector: a=b", says: "labels match a=b", omits: "Otherwise"},
		"counts":         {values: "keepLast: {failed: 3}", says: "3 that failed stay past those", omits: "early"},
		"a limit":        {values: "keepAtMost: {failed: 3}", says: "than the last 3 that failed go early", omits: "past"},
		"a high ceiling": {values: "maxTTL: 30d", says: "you can set 30d", omits: "if it"},
		"a low ceiling":  {values: "maxTTL: 12h", says: "set 24h if it succeeded, and 7d if it failed", omits: "12h"},
		"a kind that kubectl calls otherwise": {
			values: "kinds: [volcanojob]", says: "For job.batch.volcano.sh:", omits: "volcanojob"},
		"another namespace's rule": {
			values: "rules: [{name: r, match: {namespaces: [team-b]}, failedTTL: 5h}]", says: "failed 7d", omits: "5h"},
		"a rule for several namespaces": {
			values: "rules: [{name: team-b, match: {namespaces: [team-a, team-b]}, failedTTL: 5h}]",
			says:   "failed 5h", omits: "team-b"},
		"a rule hides the defaults": {values: "rules: [{name: r, failedTTL: 5h}]", says: "failed 5h", omits: "7d"},
		"a rule for one kind": {
			values: "rules: [{name: r, match: {kinds: [job]}, keep: true}]",
			says:   "For job: Any of these stays Otherwise, for service, endpointslice:", omits: "succeeded"},
		"a rule by annotations": {
			values: "rules: [{name: r, match: {annotations: {a: b}}, failedTTL: 5h}]",
			says:   "with the annotations a=b: A workload that succeeded 24h", omits: "labels"},
		"a maximum age": {
			values: "{kinds: [deploy], rules: [{name: r, match: {selector: preview}, maxAge: 3d}]}",
			says:   "preview: Any of these, even running 3d after its start Otherwise, for deployment: Any of these stays",
			omits:  "left behind"},
		"the age of other namespaces": {
			values: "{kinds: [ns, job], rules: [{name: r, match: {kinds: [ns], selector: preview}, maxAge: 3d}]}",
			says:   "failed 7d", omits: "3d"},
		"Jobs that do not finish": {
			values: "{sidecarTTL: 0, supersededTTL: 2h}", omits: "running",
			says: "only a sidecar left 0s after its work ended A CronJob's failed Job 2h"},
		"the namespace's TTL": {
			values: "{}", mark: "failed-ttl=30d", says: "failed 30d after it finished, by this", omits: "7d after"},
		"a ceiling": {
			values: "maxTTL: 10d", mark: "failed-ttl=never", says: "failed 10d after it finished, the most", omits: "never"},
		"a ceiling below the default": {
			values: "maxTTL: 2d", mark: "failed-ttl=30d", says: "failed 7d after it finished, the most", omits: "30d after"},
		"an unreadable TTL": {values: "{}", mark: "failed-ttl=soon", says: "failed stays, because", omits: "7d after"},
		"a kept namespace":  {values: "{}", mark: "keep=true", says: "Everything stays", omits: "24h"},
		"a mistyped mark":   {values: "{}", mark: "kep=true", says: `namespace has "gleaner/kep"`, omits: "24h"},
	} {
		t.Run(name, func(t *testing.T) {
			compiled, namespace := compile(t, c.values), f.Namespace("team-a")
			if key, value, isSet := strings.Cut(c.mark, "="); isSet {
				f.Annotated(namespace, "gleaner/"+key, value)
			}
			text := content{times: timesIn(compiled.Policy, compiled.Selector, readNamespace(t, compiled, namespace))}.text()
			_, section, _ := strings.Cut(text, "The times that apply here")
			section, _, _ = strings.Cut(section, "How to keep something")
			section = strings.Join(strings.Fields(section), " ")
			if !strings.Contains(section, c.says) || strings.Contains(section, c.omits) {
				t.Errorf("want %q, and not %q, in:\n%s", c.says, c.omits, text)
			}
		})
	}
}
