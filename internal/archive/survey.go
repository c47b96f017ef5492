package archive

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"gleaner/internal/archive/audit"
	"gleaner/internal/archive/sink"
)

// surveyed is what the names and the times of its files tell of a workload's folder. Readers open only files that a
// list has shown, because S3 may answer "forbidden" for a missing one if the credentials reach only a prefix.
type surveyed struct {
	hasIndex, hasManifest bool
	// firstWrite is of use only without an index. With one, lastWrite is the time of the index.
	firstWrite, lastWrite time.Time
}

// survey finds the workloads below a folder of any depth, and opens no file.
func (a *Archive) survey(ctx context.Context, folder string) (map[Workload]surveyed, error) {
	found := map[Workload]surveyed{}
	err := a.Walk(ctx, folder, func(file sink.File) (needsRest bool) {
		w, name, isArchived := workloadAt(file.Name)
		if !isArchived {
			return true
		}
		s, isKnown := found[w]
		switch {
		case s.hasIndex:
		case name == IndexFile:
			// The manifest is written before the index.
			s = surveyed{hasIndex: true, hasManifest: true, lastWrite: file.WrittenAt}
		default:
			s.hasManifest = s.hasManifest || name == ManifestFile
			if !isKnown || file.WrittenAt.Before(s.firstWrite) {
				s.firstWrite = file.WrittenAt
			}
			if file.WrittenAt.After(s.lastWrite) {
				s.lastWrite = file.WrittenAt
			}
		}
		found[w] = s
		return !s.hasIndex
	})
	return found, err
}

// surveyWithoutTrail is survey for a namespace's folder, or one below it. It does not list the namespace's copy of
// the audit trail, which can have far more files than the workloads have.
func (a *Archive) surveyWithoutTrail(ctx context.Context, folder string) (map[Workload]surveyed, error) {
	if strings.Contains(folder, "/") {
		return a.survey(ctx, folder)
	}
	kinds, err := a.Folders(ctx, folder)
	all := map[Workload]surveyed{}
	for _, kind := range slices.DeleteFunc(kinds, audit.IsFolder) {
		found, err := a.survey(ctx, folder+"/"+kind)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, err
}

// workloadAt splits the name of a file in the sink into its workload, and its name in that workload's folder.
func workloadAt(file string) (_ Workload, name string, isArchived bool) {
	steps := strings.SplitN(file, "/", 5)
	if len(steps) < 5 {
		return Workload{}, "", false
	}
	for i, step := range steps[:4] {
		// A step that segment cannot have written fails the comparison below.
		steps[i], _ = url.PathUnescape(step)
	}
	w, name := Workload{Namespace: steps[0], Kind: steps[1], Name: steps[2], UID: steps[3]}, steps[4]
	_, isOfPod := podOf(name)
	return w, name, (name == IndexFile || name == ManifestFile || isOfPod) && w.Folder()+"/"+name == file
}

// podOf returns the Pod whose manifest, index or log a file in a workload's folder is.
func podOf(file string) (_ Pod, isOfPod bool) {
	steps := strings.Split(file, "/")
	if len(steps) != 4 {
		return Pod{}, false
	}
	pod := Pod{Name: steps[1], UID: steps[2]}
	if log, isLog := LogAt(file); isLog {
		return pod, log.Path() == file
	}
	return pod, file == PodManifestFile(pod.Name, pod.UID) || file == PodIndexFile(pod.Name, pod.UID)
}
