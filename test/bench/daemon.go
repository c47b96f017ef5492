package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner/test/process"
)

const waitTimeout = 10 * time.Minute

// daemon is a gleaner process that is being measured.
type daemon struct {
	*process.Process
	address, store string
	started        time.Time
	// healthy is the time from the start of the process to the first response from /healthz.
	healthy time.Duration
	// pause is added to the time between two scrapes in await.
	pause time.Duration
}

func (b *bench) start(ctx context.Context, store string, env []string, flags ...string) (*daemon, error) {
	return b.startUnder(ctx, nil, store, env, flags...)
}

// startUnder puts wrapper in front of the command line.
func (b *bench) startUnder(
	ctx context.Context, wrapper []string, store string, env []string, flags ...string,
) (d *daemon, err error) {
	d = &daemon{store: filepath.Join(b.plane.Dir, store)}
	d.address, err = process.FreeAddress()
	if err != nil {
		return nil, err
	}
	d.started = time.Now()
	args := slices.Concat(wrapper, []string{
		*binary, "run", "--kubeconfig", b.plane.Kubeconfig, "--store", d.store, "--listen", d.address, "--log-format=json",
	}, flags)
	d.Process, err = process.Start(env, args[0], args[1:]...)
	for err == nil && d.Running() && ctx.Err() == nil {
		if _, fetchErr := d.fetch(ctx, "/healthz"); fetchErr == nil {
			d.healthy = time.Since(d.started)
			return d, nil
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, fmt.Errorf("gleaner did not start: %w", err)
}

func (d *daemon) fetch(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.address+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// metric sums the series whose names start with prefix. It returns 0 if the scrape fails, so await keeps waiting.
func (d *daemon) metric(ctx context.Context, prefix string) (sum float64) {
	body, _ := d.fetch(ctx, "/metrics")
	for line := range strings.Lines(body) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
		}
	}
	return sum
}

func (d *daemon) await(ctx context.Context, prefix string, want int) error {
	err := poll(ctx, func() error {
		time.Sleep(d.pause)
		if got := d.metric(ctx, prefix); got < float64(want) && d.Running() {
			return fmt.Errorf("%s is %v, want %d", prefix, got, want)
		}
		return nil
	})
	if output := d.Output(); err != nil || !d.Running() {
		return errors.Join(err, fmt.Errorf("gleaner has not got there (running: %v); its log ends with:\n%s", d.Running(),
			output[max(len(output)-2000, 0):]))
	}
	return nil
}

// poll calls check until it succeeds, sleeping for 2% of the elapsed time between calls (20 to 200 ms).
// A fixed interval would add a larger relative error to short measurements than to long ones.
func poll(ctx context.Context, check func() error) error {
	for began := time.Now(); ; time.Sleep(min(max(time.Since(began)/50, 20*time.Millisecond), 200*time.Millisecond)) {
		if err := check(); err == nil || ctx.Err() != nil || time.Since(began) > waitTimeout {
			return err
		}
	}
}

type logLine struct {
	Time      time.Time
	Msg, Name string
}

// logged returns the lines of the log that have the given message.
func (d *daemon) logged(msg string) (all []logLine) {
	for text := range strings.Lines(d.Output()) {
		var line logLine
		if json.Unmarshal([]byte(text), &line) == nil && line.Msg == msg {
			all = append(all, line)
		}
	}
	return all
}
