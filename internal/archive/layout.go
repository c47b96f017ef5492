// Package archive defines the stored format of a workload's archive, and reads it.
// docs/reference/formats.md describes the format.
package archive

import (
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gleaner/internal/object"
)

// Format must be incremented with any change that an older gleaner would misread.
const Format = 1

// The files in a workload's folder. IndexFile is written last, so a folder without it is not whole.
const (
	IndexFile    = "archive.json"
	ManifestFile = "manifest.json"
)

// podIndexName is the file in a Pod's folder that is written after the Pod's logs.
const podIndexName = "logs.json"

// Outcome says how an archived workload ended.
type Outcome string

// The outcomes. Unfinished is that of a workload which was archived in order to be deleted before its end.
const (
	Succeeded  Outcome = "succeeded"
	Failed     Outcome = "failed"
	Unfinished Outcome = "unfinished"
)

// Workload names an archived workload. Kind is spelled as in --kinds.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// WorkloadOf names o.
func WorkloadOf(o *object.Object) Workload {
	return Workload{Namespace: o.Namespace, Kind: o.Kind.Name, Name: o.Name, UID: string(o.UID())}
}

// Index is the content of IndexFile.
type Index struct {
	Format int `json:"format"`
	Workload
	ResourceVersion string    `json:"resourceVersion"`
	CreatedAt       time.Time `json:"createdAt"`
	ArchivedAt      time.Time `json:"archivedAt"`
	// Outcome is empty in an archive that gives it only in the manifest. FinishedAt is zero if it is not known.
	Outcome    Outcome   `json:"outcome,omitempty"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Pods may lack a Pod that Logs names.
	Pods []Pod `json:"pods,omitempty"`
	// Logs are in the order in which the Pods were created, and in which their containers ran.
	Logs []Log `json:"logs"`
	// Notes tell of Pods that went before they could be read, or read again.
	Notes []string `json:"notes,omitempty"`
}

// Pod names an archived Pod.
type Pod struct {
	Name      string    `json:"name"`
	UID       string    `json:"uid"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// Final is set if the Pod had finished, and all that could be read of it is in the archive.
	Final bool `json:"final,omitempty"`
}

// PodIndex is the content of a PodIndexFile. It tells of a Pod's logs before the workload has an Index.
type PodIndex struct {
	Pod
	// Logs are in the order in which the containers ran.
	Logs []Log `json:"logs"`
}

// Log is the log of one run of a container.
type Log struct {
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Container string `json:"container"`
	// Run is the container's restart count at the start of the run.
	Run int `json:"run"`
	// File is relative to the workload's folder. It is empty if there was no log, and Note then says why.
	File string `json:"file,omitempty"`
	Note string `json:"note,omitempty"`
	// Final is set if File was read after the run had ended. Such a log is not read again.
	Final bool `json:"final,omitempty"`
}

// segment makes a name from the cluster one step of a path. It changes no name that Kubernetes allows for a workload.
func segment(name string) string {
	if strings.Trim(name, ".") == "" { // guard: dots-in-path
		return "%" + strings.Repeat("2E", len(name))
	}
	return url.PathEscape(name)
}

func join(names ...string) string {
	for i, name := range names {
		names[i] = segment(name)
	}
	return path.Join(names...)
}

// Folder is where the workload's files are.
func (w Workload) Folder() string { return join(w.Namespace, w.Kind, w.Name, w.UID) }

// PodFolder is relative to the workload's folder, as are the names of the files in it.
func PodFolder(pod, uid string) string { return join("pods", pod, uid) }

// PodIndexFile holds a PodIndex.
func PodIndexFile(pod, uid string) string { return join("pods", pod, uid, podIndexName) }

// PodManifestFile holds a Pod's manifest.
func PodManifestFile(pod, uid string) string { return join("pods", pod, uid, ManifestFile) }

// Path is the name of the log's file, whether or not that file exists.
func (l Log) Path() string {
	return join("pods", l.Pod, l.PodUID, l.Container+"."+strconv.Itoa(l.Run)+".log")
}

var podManifestPath = regexp.MustCompile(`^pods/([^/]+)/([^/]+)/` + regexp.QuoteMeta(ManifestFile) + `$`)

// PodAt returns the name and the UID of the Pod whose manifest a file is.
func PodAt(file string) (_ Pod, isManifest bool) {
	match := podManifestPath.FindStringSubmatch(file)
	if match == nil {
		return Pod{}, false
	}
	return Pod{Name: match[1], UID: match[2]}, true
}

var logPath = regexp.MustCompile(`^pods/([^/]+)/([^/]+)/([^/]+)\.(\d{1,9})\.log$`)

// LogAt is the reverse of Log.Path.
func LogAt(file string) (_ Log, isLog bool) {
	match := logPath.FindStringSubmatch(file)
	if match == nil {
		return Log{}, false
	}
	run, _ := strconv.Atoi(match[4])
	return Log{Pod: match[1], PodUID: match[2], Container: match[3], Run: run, File: file}, true
}
