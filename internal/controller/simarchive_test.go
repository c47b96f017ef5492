package controller_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// This file holds what the simulation needs for --archive: the sink, the archiver's reads, and the oracle's check.

func (s *sim) turnArchiveOn() {
	s.rules.ArchiveURL, s.rules.ArchiveOutcomes = "file:///archive", policy.AllOutcomes
	s.rules.Guards = kinds.Set{kinds.Pod}
	s.files = map[string][]byte{}
	s.archiving.Archive, s.archiving.MaxLog = &archive.Archive{Sink: simSink{sim: s}}, 1<<10
}

// simSink outlives a crash. It leaves out the method that only a reader of the archive calls.
type simSink struct {
	sink.Sink
	sim *sim
}

// request is faulty less often than the API server, because one archive takes many.
func (k simSink) request(verb, name string, answer func() error) error {
	if k.sim.chance(3) {
		return k.sim.exchange(verb, object.Key{Kind: kinds.Job, Name: name}, answer)
	}
	k.sim.note("%s %s", verb, name)
	return answer()
}

func (k simSink) Put(_ context.Context, name string, content *io.SectionReader) error {
	return k.request("put", name, func() (err error) {
		k.sim.files[name], err = io.ReadAll(content)
		return err
	})
}

func (k simSink) Open(_ context.Context, name string) (io.ReadCloser, error) {
	var data []byte
	err := k.request("open", name, func() error {
		var found bool
		if data, found = k.sim.files[name]; !found {
			return fs.ErrNotExist
		}
		return nil
	})
	return io.NopCloser(bytes.NewReader(data)), err
}

func (k simSink) Files(_ context.Context, folder string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, k.request("list files", folder, func() error {
		for name, data := range k.sim.files {
			if name, isBelow := strings.CutPrefix(name, folder+"/"); isBelow {
				sizes[name] = int64(len(data))
			}
		}
		return nil
	})
}

func (s *sim) Whole(_ context.Context, key object.Key) (whole *unstructured.Unstructured, err error) {
	err = s.request("get", key, func() (err error) {
		if live := s.objects[key]; live != nil {
			whole = &unstructured.Unstructured{}
			whole.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(live.raw())
		}
		return err
	})
	return whole, err
}

func (s *sim) ListMetadata(_ context.Context, q cluster.Query, visit func(metav1.Object)) error {
	return s.list(q, func(i *item) { visit(i.raw()) })
}

// Log leaves every log empty, which spares the archiver its temporary file.
func (s *sim) Log(_ context.Context, run cluster.LogRun, _ io.Writer) error {
	key := object.Key{Kind: kinds.Pod, Namespace: run.Pod.Namespace, Name: run.Pod.Name}
	return s.exchange("get the log of", key, func() error { return nil })
}

// checkArchived runs as the DELETE of a workload takes effect. It reads the files as docs describe them.
func (s *sim) checkArchived(i *item, sent sending) {
	folder := fmt.Sprintf("%s/%s/%s/%s/", i.Namespace, i.Kind.Name, i.Name, i.uid)
	var index struct{ ResourceVersion string }
	var manifest struct{ Metadata metav1.ObjectMeta }
	for file, document := range map[string]any{"archive.json": &index, "manifest.json": &manifest} {
		if err := json.Unmarshal(s.files[folder+file], document); err != nil {
			s.fail("%v was deleted without its %s: %v", i, file, err)
		}
	}
	versions := []string{index.ResourceVersion, manifest.Metadata.ResourceVersion}
	if slices.ContainsFunc(versions, func(version string) bool { return version != fmt.Sprint(i.version) }) {
		s.fail("%v was deleted at version %d, and its archive is of %v", i, i.version, versions)
	}
	for _, pod := range sorted(sent.cache, kinds.Pod) {
		_, hasLog := s.files[fmt.Sprintf("%spods/%s/%s/main.0.log", folder, pod.Name, pod.uid)]
		if pod.isOwnedBy(i) && s.byUID(string(pod.uid)) != nil && !hasLog {
			s.fail("%v was deleted, and its archive lacks the log of %v", i, pod)
		}
	}
	s.count("archived workloads")
}
