package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gleaner/internal/report"
	"gleaner/store"
	"gleaner/test/fixture"
	"gleaner/test/process"
)

// grace is the --orphan-grace of every test that does not set its own.
const grace = 2 * time.Second

// raceOptions stops the race detector from sleeping for a second at every exit.
const raceOptions = "GORACE=atexit_sleep_ms=0"

// gleaner is a running daemon.
type gleaner struct {
	*process.Process
	env *testEnv
}

type logLine struct {
	Time                                         time.Time
	Msg, Kind, Namespace, Name, UID, Reason      string
	Message, Since, Address, Error, Level, Store string
}

// launch starts gleaner run, and does not wait until it is ready.
func (env *testEnv) launch(flags ...string) *gleaner {
	env.Helper()
	args := slices.Concat(env.wrapper, []string{
		binary, "run", "--kubeconfig", env.kubeconfig, "--store", env.store, "--listen=127.0.0.1:0", "--log-format=json",
		"--orphan-grace", grace.String(), "--delete-rate=unlimited",
	}, env.scope, flags)
	p, err := process.Start(append(env.extraEnv, raceOptions), args[0], args[1:]...)
	env.must(err)
	env.Cleanup(func() {
		p.Kill()
		if output := p.Output(); strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic: ") {
			env.Error(fmt.Errorf("gleaner crashed or raced:\n%s", output))
		} else if env.Failed() {
			env.Logf("gleaner %s:\n%s", strings.Join(flags, " "), output[max(0, len(output)-6000):])
		}
	})
	return &gleaner{Process: p, env: env}
}

// start starts gleaner run, and waits until it is ready.
func (env *testEnv) start(flags ...string) *gleaner {
	env.Helper()
	g := env.launch(flags...)
	g.awaitReady()
	return g
}

func (g *gleaner) awaitReady() {
	g.env.Helper()
	g.env.await("/readyz", func() bool { return g.status("/readyz") == http.StatusOK })
}

func (g *gleaner) logs(msg string) []logLine {
	var lines []logLine
	for text := range strings.Lines(g.Output()) {
		var line logLine
		if json.Unmarshal([]byte(text), &line) == nil && strings.HasPrefix(line.Msg, msg) {
			lines = append(lines, line)
		}
	}
	return lines
}

// logged returns the objects named in the log lines with the given message, as sorted KIND/NAME strings.
func (g *gleaner) logged(msg string) []string {
	var names []string
	for _, line := range g.logs(msg) {
		names = append(names, line.Kind+"/"+line.Name)
	}
	slices.Sort(names)
	return names
}

// hasLogged returns the condition that there are at least n log lines with the given message.
// A line may reach the test later than a metric or a deletion that tells of the same thing.
func (g *gleaner) hasLogged(n int, msg string) func() bool {
	return func() bool { return len(g.logs(msg)) >= n }
}

// assertSavedByLiveCheck checks that gleaner asks the API server about o, and then keeps it.
func (g *gleaner) assertSavedByLiveCheck(o fixture.Object) {
	g.env.Helper()
	g.env.assertStayUntil("the live check", g.hasLogged(1, "not an orphan after all"), o)
}

// assertPrints waits until the output of gleaner, which is still running, contains each of the texts.
func (g *gleaner) assertPrints(texts ...string) {
	g.env.Helper()
	for _, text := range texts {
		g.env.assertEventually("the output "+text, func() bool { return strings.Contains(g.Output(), text) })
	}
}

func (g *gleaner) awaitLog(msg string) logLine {
	g.env.Helper()
	g.env.await("the log line "+msg, func() bool { return len(g.logs(msg)) > 0 || !g.Running() })
	lines := g.logs(msg)
	if len(lines) == 0 {
		g.env.must(fmt.Errorf("gleaner exited without logging %q", msg))
	}
	return lines[0]
}

func (g *gleaner) fetch(path string) (int, string) {
	g.env.Helper()
	return g.env.fetch("http://" + g.awaitLog("serving").Address + path)
}

func (env *testEnv) fetch(url string) (int, string) {
	env.Helper()
	request, err := http.NewRequestWithContext(env.Context(), http.MethodGet, url, nil)
	env.must(err)
	response, err := http.DefaultClient.Do(request)
	env.must(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	env.must(err)
	return response.StatusCode, string(body)
}

func (g *gleaner) status(path string) int {
	g.env.Helper()
	code, _ := g.fetch(path)
	return code
}

// series returns the value of each series of a metric that has all the given labels. A label has the form NAME=VALUE.
func (g *gleaner) series(name string, labels ...string) (values []float64) {
	g.env.Helper()
	_, body := g.fetch("/metrics")
	for line := range strings.Lines(body) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		lacks := func(label string) bool {
			quoted := strings.Replace(label, "=", `="`, 1) + `"`
			return !strings.Contains(series, "{"+quoted) && !strings.Contains(series, ","+quoted)
		}
		if (series == name || strings.HasPrefix(series, name+"{")) && !slices.ContainsFunc(labels, lacks) {
			n, err := strconv.ParseFloat(value, 64)
			g.env.must(err)
			values = append(values, n)
		}
	}
	return values
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// metric returns the sum of the matching series. At least one must match,
// because otherwise a typo in the name or in a label would pass for a 0.
func (g *gleaner) metric(name string, labels ...string) float64 {
	g.env.Helper()
	values := g.series(name, labels...)
	if len(values) == 0 {
		g.env.must(fmt.Errorf("gleaner exports no series %s%v", name, labels))
	}
	return sum(values)
}

// metricOrZero is for series that appear only once they have something to count.
func (g *gleaner) metricOrZero(name string, labels ...string) float64 {
	g.env.Helper()
	return sum(g.series(name, labels...))
}

// exports returns the condition that the matching series exist, and add up to want.
func (g *gleaner) exports(want int, name string, labels ...string) func() bool {
	return func() bool {
		values := g.series(name, labels...)
		return len(values) > 0 && sum(values) == float64(want)
	}
}

func (g *gleaner) awaitMetric(want int, name string, labels ...string) {
	g.env.Helper()
	g.env.await(fmt.Sprintf("%s%v to exist and be %d", name, labels, want), g.exports(want, name, labels...))
}

func (g *gleaner) awaitExit(want int) {
	g.env.Helper()
	code, err := g.Wait(*waitTimeout)
	g.env.must(err)
	if code != want {
		g.env.must(fmt.Errorf("gleaner exited with %d, want %d", code, want))
	}
}

func (g *gleaner) stop() {
	g.env.Helper()
	g.Signal(syscall.SIGTERM)
	g.awaitExit(0)
}

// command runs a gleaner command and waits for it to exit.
func (env *testEnv) command(args ...string) (stdout, stderr string, code int) {
	command := exec.CommandContext(env.Context(), binary, append([]string{"--kubeconfig", env.kubeconfig}, args...)...)
	var out, errs bytes.Buffer
	command.Stdout, command.Stderr = &out, &errs
	command.Env = slices.Concat(process.Environment(), env.extraEnv, []string{raceOptions})
	_ = command.Run()
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

// output runs a gleaner command that must succeed, and returns its standard output.
func (env *testEnv) output(args ...string) string {
	env.Helper()
	stdout, stderr, code := env.command(args...)
	if code != 0 {
		env.must(fmt.Errorf("gleaner %s exited with %d: %s", strings.Join(args, " "), code, stderr))
	}
	return stdout
}

func (env *testEnv) items(args ...string) []report.Item {
	env.Helper()
	var list struct{ Items []report.Item }
	env.must(json.Unmarshal([]byte(env.output(append(args, "-o", "json")...)), &list))
	return list.Items
}

// plan runs gleaner plan, and returns a map from KIND/NAME to "ACTION REASON".
func (env *testEnv) plan(flags ...string) map[string]string {
	env.Helper()
	verdicts := map[string]string{}
	for _, item := range env.items(slices.Concat([]string{"plan", "--all"}, env.scope, flags)...) {
		verdicts[strings.ToLower(item.Kind)+"/"+item.Name] = item.Action + " " + item.Reason
	}
	return verdicts
}

// records returns the pending deletions in the store, by KIND/NAME. gleaner must have stopped.
func (env *testEnv) records() map[string]store.Record {
	env.Helper()
	db, err := store.OpenReadOnly(env.store)
	env.must(err)
	defer func() { env.must(db.Close()) }()
	records := map[string]store.Record{}
	for r, err := range db.Pending() {
		env.must(err)
		records[r.Kind+"/"+r.Name] = r
	}
	return records
}
