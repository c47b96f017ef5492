package main

import (
	"compress/gzip"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/config"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/test/fixture"
)

// scenario is what a real controller left in one namespace, with the right verdicts.
type scenario struct {
	Scenario   string
	RecordedAt time.Time
	Flags      []string
	Verdicts   []struct {
		Object, Action, Reason string
		Pods                   []string
	}
	Objects []*unstructured.Unstructured
}

func TestRecordingsOfRealControllers(t *testing.T) {
	folder := os.Getenv("RECORDINGS")
	if folder == "" {
		t.Skip("RECORDINGS names no folder")
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*.json.gz"))
	if len(files) == 0 {
		t.Fatalf("%s holds no recordings", folder)
	}
	for _, file := range files {
		for _, s := range readScenarios(t, file) {
			t.Run(s.Scenario, func(t *testing.T) {
				for _, wrong := range s.wrongVerdicts(t) {
					t.Error(wrong)
				}
			})
		}
	}
}

func readScenarios(t *testing.T, path string) (scenarios []scenario) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&scenarios)
	}
	if err != nil {
		t.Fatal(err)
	}
	return scenarios
}

func (s scenario) wrongVerdicts(t *testing.T) (wrong []string) {
	f := parse(t, s.Flags...)
	facts, byName := s.load(t, f)
	state := policy.State{Facts: facts, Now: s.RecordedAt,
		Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
			return f.Policy.Evaluate(o, facts, policy.Memory{}, s.RecordedAt), policy.Memory{}
		}}
	items := map[string]report.Item{}
	walker := plan.Walker{Policy: f.Policy, Read: func(read func(policy.State)) { read(state) },
		Log: slog.New(slog.DiscardHandler)}
	if err := walker.Walk(t.Context(), func(e report.Entry) { items[e.Item.Kind+"/"+e.Item.Name] = e.Item }); err != nil {
		t.Fatal(err)
	}
	for _, want := range s.Verdicts {
		got := items[want.Object]
		if want.Action == report.Follow && got.Follows != "" {
			continue
		}
		if got.Action != want.Action || got.Reason != want.Reason {
			wrong = append(wrong, want.Object+" is "+got.Action+" "+got.Reason+": "+got.Message)
			continue
		}
		v, _ := state.Current(byName[want.Object])
		var pods []string
		for _, member := range v.Cascade.Members {
			if member.Kind == kinds.Pod {
				pods = append(pods, member.Name)
			}
		}
		if want.Pods != nil && !slices.Equal(pods, slices.Sorted(slices.Values(want.Pods))) {
			wrong = append(wrong, "the cascade of "+want.Object+" has other Pods")
		}
	}
	return wrong
}

// load puts the objects into an index as the informers would, except that a workload whose kind is off is read at once.
func (s scenario) load(t *testing.T, f *config.Compiled) (*index.Index, map[string]*object.Object) {
	facts, byName := f.Policy.NewIndex(), map[string]*object.Object{}
	put := func(kind *kinds.Kind, raw runtime.Object) {
		o, err := f.Reader.Read(kind, raw)
		if err != nil {
			t.Fatal(err)
		}
		if byName[kind.Kind+"/"+o.Name] = o; f.Reader.IsNeeded(o) {
			facts.Put(o)
		}
	}
	put(kinds.Namespace, fixture.Namespace(s.Scenario))
	for _, kind := range f.Policy.Features().Watched() {
		facts.MarkSynced(kind, "")
		for _, recorded := range s.Objects {
			if recorded.GetAPIVersion() != kind.APIVersion() || recorded.GetKind() != kind.Kind {
				continue
			}
			var raw runtime.Object = recorded
			if typed, err := scheme.Scheme.New(recorded.GroupVersionKind()); err == nil {
				if raw, err = typed, runtime.DefaultUnstructuredConverter.FromUnstructured(recorded.Object, typed); err != nil {
					t.Fatal(err)
				}
			}
			put(kind, raw)
		}
	}
	return facts, byName
}
