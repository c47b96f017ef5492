package cluster

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// readServedLog serves the last entries whole, but of the whole log only the first sent, and then a torn one.
func readServedLog(t *testing.T, entries []string, sent int, torn string, running bool) (string, int32, error) {
	t.Helper()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		first, served := 0, append(entries[:sent:sent], torn)
		if n, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
			first, served = max(len(entries)-n, 0), entries
		}
		for i := first; i < len(served) && served[i] != ""; i++ {
			if r.FormValue("timestamps") == "true" && (i == first || strings.HasSuffix(served[i-1], "\n")) {
				_, _ = fmt.Fprintf(w, "2030-01-31T09:00:00.%09d+05:30 ", i)
			}
			_, _ = io.WriteString(w, served[i])
		}
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pod := &corev1.Pod{}
	pod.Name, pod.Namespace, pod.Spec.NodeName = "train", "batch", "node"
	var out bytes.Buffer
	err = client.Log(t.Context(), LogRun{Pod: pod, Container: "main", Running: running}, &out)
	return out.String(), requests.Load(), err
}

func TestCutLogIsNoticedThoughItsLastLinesOccurEarlier(t *testing.T) {
	for _, line := range []string{"waiting for db\n", strings.Repeat("long ", keptBytes) + "\n"} {
		ten := slices.Repeat([]string{line}, checkedLines)
		entries := slices.Concat(ten, slices.Repeat([]string{"row migrated\n"}, 1000), ten, ten)
		for _, sent := range []int{len(ten), 500, len(entries) - 1} {
			for _, torn := range []string{"", entries[sent][:4]} {
				for _, running := range []bool{false, true} {
					if _, _, err := readServedLog(t, entries, sent, torn, running); err == nil {
						t.Errorf("%d entries of %d and %q pass as whole; running: %v", sent, len(entries), torn, running)
					}
				}
			}
		}
	}
}

func TestTimestampsAreTakenOutHoweverTheLogIsSplit(t *testing.T) {
	const stamp, long = "2030-01-31T09:00:00.000000000Z ", "a-line-whose-first-word-is-longer-than-a-timestamp\n"
	const log = stamp + "a b\n" + stamp + "\n\n" + long + stamp + stamp + "c\nend"
	const want = "a b\n\n\n" + long + stamp + "c\nend"
	for size := 1; size <= len(log); size++ {
		var out bytes.Buffer
		stamps := &logStamps{out: &out}
		for piece := range slices.Chunk([]byte(log), size) {
			_, _ = stamps.Write(piece)
		}
		if err := stamps.flush(); err != nil || out.String() != want {
			t.Fatalf("pieces of %d bytes give %q, and %v", size, &out, err)
		}
	}
}

func TestWholeLogKeepsItsBytesAndTakesTwoRequests(t *testing.T) {
	for name, entries := range map[string][]string{
		"one line":                    {"done\n"},
		"repeated lines":              slices.Repeat([]string{"waiting for db\n", "\n"}, 5000),
		"timestamps of its own":       slices.Repeat([]string{"2030-01-31T09:00:00.000000000Z ready\n"}, 30),
		"the last lines begin in one": slices.Concat([]string{"a\n", "b"}, slices.Repeat([]string{"c\n"}, checkedLines)),
		"one line in many entries":    slices.Concat([]string{"a\n"}, slices.Repeat([]string{"b"}, 3*checkedLines)),
	} {
		log, requests, err := readServedLog(t, entries, len(entries), "", false)
		if err != nil || requests != 2 || log != strings.Join(entries, "") {
			t.Errorf("%s: %d requests give %.100q, and %v", name, requests, log, err)
		}
	}
}
