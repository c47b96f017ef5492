package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/chart"
	"gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, Regex string }
	}
	Panels []struct {
		Title, Type, Description string
		Datasource               struct{ UID string }
		FieldConfig              struct{ Defaults struct{ Unit string } }
		Targets                  []struct{ Expr, LegendFormat string }
	}
}

// prometheus is a real Prometheus server that scrapes one gleaner twice: as the job ops/gleaner, as the chart asks, and
// as the job openshift, which ignores honorLabels and sets namespace to the release's own.
type prometheus struct {
	*testEnv
	address string
}

func (env *testEnv) startPrometheus(target string) prometheus {
	program, err := process.Tool(env.Context(), "prometheus")
	env.must(err)
	address, err := process.FreeAddress()
	env.must(err)
	config := env.writeFile("prometheus.yaml", fmt.Sprintf(`scrape_configs: [{job_name: ops/gleaner, scrape_interval: 1s,
  honor_labels: true, static_configs: [{targets: [%[1]q], labels: {namespace: ops}}]},
  {job_name: openshift, scrape_interval: 1s, static_configs: [{targets: [%[1]q], labels: {namespace: ops}}]}]`, target))
	p, err := process.Start(nil, program, "--config.file", config, "--storage.tsdb.path", filepath.Join(env.dir, "tsdb"),
		"--web.listen-address", address)
	env.must(err)
	env.Cleanup(p.Kill)
	env.await("Prometheus", func() bool { return strings.Contains(p.Output(), "Server is ready") })
	return prometheus{env, address}
}

type sample struct {
	Metric map[string]string
	Value  [2]any
}

var grafanaVariables = strings.NewReplacer(
	"$job", "ops/gleaner", "$namespace", ".*", "$kind", ".*", "$__rate_interval", "5m", "$__range", "6h")

func (p prometheus) query(expr string) []sample {
	p.Helper()
	code, body := p.fetch("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(grafanaVariables.Replace(expr)))
	var reply struct{ Data struct{ Result []sample } }
	if code != http.StatusOK || json.Unmarshal([]byte(body), &reply) != nil {
		p.Fatalf("%s: %s", expr, body)
	}
	return reply.Data.Result
}

var (
	// Every selector in the dashboards and alerts has braces, because it must match on the job label.
	selectors = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	matchers  = regexp.MustCompile(`(\w+)\s*(?:=|!=|=~|!~)\s*"`)
	groupings = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	legends   = regexp.MustCompile(`\{\{\s*(?:\$labels\.)?(\w+)\s*\}\}`)
	words     = regexp.MustCompile(`\w+`)
)

// checkNames fails the test if a query uses a metric or a label that does not exist.
func (p prometheus) checkNames(expr string) {
	p.Helper()
	p.query(expr)
	anywhere := map[string]bool{}
	for _, selector := range selectors.FindAllStringSubmatch(expr, -1) {
		series := p.query(selector[1])
		if len(series) == 0 {
			p.Errorf("%s: there is no metric %s", expr, selector[1])
			continue
		}
		labels := map[string]bool{}
		for _, s := range series {
			for label := range s.Metric {
				labels[label], anywhere[label] = true, true
			}
		}
		for _, matcher := range matchers.FindAllStringSubmatch(selector[2], -1) {
			if !labels[matcher[1]] {
				p.Errorf("%s: %s has no label %s", expr, selector[1], matcher[1])
			}
		}
	}
	for _, grouping := range groupings.FindAllStringSubmatch(expr, -1) {
		for _, label := range words.FindAllString(grouping[1], -1) {
			if !anywhere[label] {
				p.Errorf("%s: no metric in the query has the label %s", expr, label)
			}
		}
	}
	rest := selectors.ReplaceAllString(expr, "")
	if regexp.MustCompile(`\b(gleaner|go|process|workqueue|rest)_`).MatchString(rest) || len(anywhere) == 0 {
		p.Errorf("%s: a metric has no matcher for the job label", expr)
	}
}

// scrapes are the values of the variable job.
var scrapes = []string{"ops/gleaner", "openshift"}

// checkTenant fails the test unless a query that filters by namespace finds the test's objects under that namespace,
// and under no other, however gleaner is scraped.
func (p prometheus) checkTenant(expr string) {
	p.Helper()
	for _, job := range scrapes {
		choose := func(namespace string) []sample {
			found := p.query(strings.NewReplacer("$job", job, "$namespace", namespace).Replace(expr))
			// A total is 0 if nothing matches.
			return slices.DeleteFunc(found, func(s sample) bool { return len(s.Metric) == 0 && s.Value[1] == "0" })
		}
		found := choose(p.namespace)
		isOther := func(s sample) bool { return s.Metric["namespace"] != "" && s.Metric["namespace"] != p.namespace }
		if len(found) == 0 || slices.ContainsFunc(append(found, choose(".*")...), isOther) || len(choose("ops")) > 0 {
			p.Errorf("in the job %s, %s gives %v for the tenant, and %v for gleaner's namespace", job, expr, found,
				choose("ops"))
		}
	}
}

// firstValue returns the first value that Grafana would offer for a variable.
func (p prometheus) firstValue(job, name, query, regex string) string {
	expr, isResult := strings.CutPrefix(strings.ReplaceAll(query, "$job", job), "query_result")
	if !isResult {
		expr = strings.TrimSuffix(strings.TrimPrefix(expr, "label_values("), ", "+name+")")
	}
	for _, s := range p.query(expr) {
		if !isResult {
			return s.Metric[name]
		}
		line := fmt.Sprintf("{%s=%q} 1", name, s.Metric[name])
		if match := regexp.MustCompile(strings.Trim(regex, "/")).FindStringSubmatch(line); len(match) == 2 {
			return match[1]
		}
	}
	return ""
}

// holdDeletions has a series only during a hold.
const holdDeletions = "gleaner_change_hold_deletions"

func TestDashboardsAndAlertsQueryWhatGleanerExports(t *testing.T) {
	env := newTestEnv(t, bare)
	var failDelete, failPods, failManifest sync.Once
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		failed := false
		if r.Verb == "delete" {
			failDelete.Do(func() { failed = true })
		} else if r.Is("pods", "list") && r.HTTP.URL.Query().Has("fieldSelector") {
			failPods.Do(func() { failed = true })
		} else if r.Is("jobs", "get") && r.Name == "archived" {
			failManifest.Do(func() { failed = true })
		}
		if failed {
			proxy.Fail(w, 429, metav1.StatusReasonTooManyRequests)
			return
		}
		forward(w)
	})
	g := env.start(env.archiveFlag(), "--delete-rate=10", "--delete-budget=4", "--config",
		env.configFile("{dryRun: false, rules: [{name: jobs, match: {kinds: [job]}}]}"))
	address := g.awaitLog("serving").Address
	p := env.startPrometheus(address)
	env.await("a scrape", func() bool { return len(p.query("gleaner_leader")) == len(scrapes) })

	// Create an object in every state that a panel shows: deleted, due but over budget,
	// waiting, kept, and needing attention.
	env.startNode(describeRun)
	patient := env.create(fixture.Annotated(fixture.Succeeded("patient", longAgo), "gleaner/ttl", "52w"))
	env.create(fixture.FailedPodOf(patient, "first", env.namespace))
	env.assertSaved(patient, "first", "main.0.log")
	env.awaitGone(env.create(fixture.Service("leaked")), env.create(fixture.Failed("archived", longAgo)))
	env.await("scrapes of deletions", func() bool {
		return len(p.query("sum by (job) (gleaner_deletions_total) == 2")) == len(scrapes)
	})
	env.awaitGone(env.create(fixture.Service("leaked-too")), env.createDue("second", 1)[0])
	env.createDue("backlog", 9)
	env.create(fixture.Service("orphan"))
	env.create(fixture.FailedPodOf(patient, "second", env.namespace))
	env.assertSaved(patient, "second", "main.0.log")
	env.create(fixture.Annotated(fixture.Succeeded("typo", longAgo), "gleaner/ttl", "soon"))
	env.await("scrapes that include all the objects", func() bool {
		return len(p.query(`sum by (job) (gleaner_objects{action="delete"} offset 2s) == 10`)) == len(scrapes)
	})

	files, _ := filepath.Glob("../../charts/gleaner/dashboards/*.json")
	if len(files) != 2 {
		t.Fatalf("dashboards: %v", files)
	}
	shown := map[string]any{}
	var ofHold, alertsOfHold []string
	for _, file := range files {
		data, err := os.ReadFile(file)
		env.must(err)
		var d dashboard
		env.must(json.Unmarshal(data, &d))
		if d.Templating.List[0].Type != "datasource" {
			t.Errorf("%s has no data source variable", file)
		}
		for _, variable := range d.Templating.List[1:] {
			for _, job := range scrapes {
				value := p.firstValue(job, variable.Name, variable.Query, variable.Regex)
				if value == "" || (variable.Name == "namespace" && value != env.namespace) {
					t.Errorf("in the job %s, the variable %s offers %q", job, variable.Name, value)
				}
			}
		}
		for _, panel := range d.Panels {
			if panel.Type != "row" && (panel.Description == "" || panel.FieldConfig.Defaults.Unit == "" ||
				panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0) {
				t.Errorf("%q lacks a description, a unit, the data source or a query", panel.Title)
			}
			for _, target := range panel.Targets {
				if strings.Contains(target.Expr, holdDeletions) {
					ofHold = append(ofHold, target.Expr)
					continue
				}
				p.checkNames(target.Expr)
				if strings.Contains(target.Expr, "$namespace") {
					p.checkTenant(target.Expr)
				}
				found := slices.DeleteFunc(p.query(target.Expr), func(s sample) bool { return s.Value[1] == "NaN" })
				if len(found) == 0 {
					t.Errorf("%q has no data for %s", panel.Title, target.Expr)
					continue
				}
				shown[panel.Title] = found[0].Value[1]
				for _, label := range legends.FindAllStringSubmatch(target.LegendFormat, -1) {
					if found[0].Metric[label[1]] == "" {
						t.Errorf("the legend of %q names %s, which its series lack", panel.Title, label[1])
					}
				}
			}
		}
	}
	for title, want := range map[string]string{
		"Due": "10", "Waiting": "1", "Kept": "1", "Time to drain": "7200", "Budget used": "1", "Leader": "1", "Dry run": "0",
		"Held for the archive": "0", "Audit trail failing": "0", "Objects, in the last hour": "4",
		"Pods, in the last hour": "0", "Freed, in the last hour": "0",
	} {
		if shown[title] != want {
			t.Errorf("%q shows %v, want %s", title, shown[title], want)
		}
	}

	// A missing permission has a series only while it is missing.
	env.forbid(func(r proxy.Request) bool { return r.Resource == "secrets" })
	env.proxy.Disconnect()
	env.await("a scrape of the missing permission", func() bool {
		return len(p.query("gleaner_permission_missing")) == len(scrapes)
	})
	mustHold := map[string]bool{"GleanerBudgetSpent": true, "GleanerPermissionMissing": true, "GleanerNoLeader": false}
	for _, alert := range chart.Alerts(t) {
		if strings.Contains(alert.Expr, holdDeletions) {
			alertsOfHold = append(alertsOfHold, alert.Expr)
			continue
		}
		p.checkNames(alert.Expr)
		if want, known := mustHold[alert.Alert]; known && want != (len(p.query(alert.Expr)) > 0) {
			t.Errorf("%s holds: %v", alert.Alert, !want)
		}
	}

	g.stop()
	env.proxy.Set(func(w http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) { forward(w) })
	env.start("--change-hold=1h", "--listen="+address)
	for _, expr := range ofHold {
		env.assertEventually("a count of what will go from "+expr, func() bool {
			return slices.ContainsFunc(p.query(expr), func(s sample) bool { return s.Value[1] != "0" })
		})
		p.checkNames(expr)
	}
	for _, expr := range alertsOfHold {
		p.checkNames(expr)
	}
}
