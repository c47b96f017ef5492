package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

// This file puts together what a workload's index, its Pods' indexes and the files themselves say about its Pods.
// Each of the three can be ahead of the one before it.

// fileSet holds the sizes of the files in a workload's folder.
type fileSet map[string]int64

func (s fileSet) has(file string) bool {
	_, found := s[file]
	return found
}

func (a *Archive) filesOf(ctx context.Context, w Workload) (fileSet, error) {
	files, err := a.Files(ctx, w.Folder())
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", a.URL.Of(w.Folder()), err)
	}
	return files, nil
}

// savedPod starts with what the workload's index says of a Pod.
type savedPod struct {
	PodIndex
	// isIndexed is set if the workload's index names the Pod.
	isIndexed bool
	// logFiles are the logs that are in the Pod's folder.
	logFiles []Log
	// warning is empty unless the Pod's index is damaged.
	warning string
}

// podsIn returns the Pods that the index names, in its order, and then the others by name.
func podsIn(found *Found, files fileSet) (pods []*savedPod) {
	byFolder := map[string]*savedPod{}
	get := func(pod Pod, isIndexed bool) *savedPod {
		folder := PodFolder(pod.Name, pod.UID)
		if byFolder[folder] == nil {
			byFolder[folder] = &savedPod{PodIndex: PodIndex{Pod: pod}, isIndexed: isIndexed}
			pods = append(pods, byFolder[folder])
		}
		return byFolder[folder]
	}
	for _, log := range found.Logs {
		saved := get(Pod{Name: log.Pod, UID: log.PodUID}, true)
		saved.Logs = append(saved.Logs, log)
	}
	for _, pod := range found.Pods {
		get(pod, true).Pod = pod
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if pod, isOfPod := podOf(file); isOfPod {
			saved := get(pod, false)
			if log, isLog := LogAt(file); isLog {
				saved.logFiles = append(saved.logFiles, log)
			}
		}
	}
	return pods
}

func podNames(pods []*savedPod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func noSuchPod(name string, others []string) error {
	if len(others) == 0 {
		return fmt.Errorf("the archive has no Pod %q, nor any other Pod of the workload", name)
	}
	return fmt.Errorf("the archive has no Pod %q of the workload; its Pods are %s", name, few(others))
}

// readPods returns a workload's Pods with all their logs, oldest first. If name is set, it returns only those of that
// name, of which there is then at least one.
func (a *Archive) readPods(ctx context.Context, found *Found, name string) ([]*savedPod, error) {
	files, err := a.filesOf(ctx, found.Workload)
	if err != nil {
		return nil, err
	}
	pods := podsIn(found, files)
	if names := podNames(pods); name != "" && !slices.Contains(names, name) {
		return nil, noSuchPod(name, names)
	}
	pods = slices.DeleteFunc(pods, func(pod *savedPod) bool { return name != "" && pod.Name != name })
	// An index that names every Pod has them in order, even if it does not give their times.
	needsOrder := slices.ContainsFunc(pods, func(pod *savedPod) bool { return !pod.isIndexed })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, pod := range pods {
		group.Go(func() error { return a.catchUp(ctx, found.Workload, files, pod, needsOrder) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if needsOrder || !slices.ContainsFunc(pods, func(pod *savedPod) bool { return pod.CreatedAt.IsZero() }) {
		slices.SortStableFunc(pods, func(a, b *savedPod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	}
	return pods, nil
}

// catchUp adds to a Pod what has been saved since the workload's index was written.
func (a *Archive) catchUp(ctx context.Context, w Workload, files fileSet, pod *savedPod, needsTime bool) error {
	if file := PodIndexFile(pod.Name, pod.UID); !pod.Final && files.has(file) {
		switch index, err := a.ReadPodIndex(ctx, w, pod.Pod); {
		case errors.Is(err, errDamaged):
			pod.warning = a.cannotRead(w, file, err).Error() + "; the Pod's logs are taken from its files"
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return a.cannotRead(w, file, err)
		default:
			pod.CreatedAt = cmp.Or(pod.CreatedAt, index.CreatedAt)
			for _, log := range index.Logs {
				pod.add(log, func(known Log) bool { return !known.Final && (log.File != "" || known.File == "") })
			}
		}
	}
	listed := len(pod.Logs)
	for _, log := range pod.logFiles {
		pod.add(log, func(known Log) bool { return known.File == "" })
	}
	var containers []string
	needsManifest := len(pod.Logs) > listed || (needsTime && pod.CreatedAt.IsZero())
	if file := PodManifestFile(pod.Name, pod.UID); needsManifest && files.has(file) {
		manifest, err := a.readIfThere(ctx, w, file)
		if err != nil {
			return err
		}
		pod.CreatedAt, containers = cmp.Or(pod.CreatedAt, creationOf(manifest)), containersOf(manifest)
	}
	pod.sortLogs(containers)
	return nil
}

// add adds a run. If the run is known already, replaces decides which account of it stays.
func (p *savedPod) add(log Log, replaces func(known Log) bool) {
	// A Pod's index must not be able to speak for another Pod.
	log.Pod, log.PodUID = p.Name, p.UID
	isRun := func(known Log) bool { return known.Container == log.Container && known.Run == log.Run }
	if i := slices.IndexFunc(p.Logs, isRun); i < 0 {
		p.Logs = append(p.Logs, log)
	} else if replaces(p.Logs[i]) {
		p.Logs[i] = log
	}
}

// sortLogs puts the given containers first, and keeps the others in the order in which they first appear.
func (p *savedPod) sortLogs(containers []string) {
	for _, log := range p.Logs {
		if !slices.Contains(containers, log.Container) {
			containers = append(containers, log.Container)
		}
	}
	slices.SortStableFunc(p.Logs, func(a, b Log) int {
		return cmp.Compare(slices.Index(containers, a.Container), slices.Index(containers, b.Container))
	})
}
