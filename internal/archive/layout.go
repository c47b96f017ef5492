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
	// Logs are in the order in which the Pods were created, and in which their containers ran.
	Logs []Log `json:"logs"`
	// Notes tell of Pods that went before they could be read, or read again.
	Notes []string `json:"notes,omitempty"`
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
	// Final is set if File was read after the Pod had finished. Such a log is not read again.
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

// PodManifestFile is relative to the workload's folder.
func PodManifestFile(pod, uid string) string { return join("pods", pod, uid, ManifestFile) }

// Path is the name of the log's file, whether or not that file exists.
func (l Log) Path() string {
	return join("pods", l.Pod, l.PodUID, l.Container+"."+strconv.Itoa(l.Run)+".log")
}

var podManifestPath = regexp.MustCompile(`^pods/([^/]+)/[^/]+/` + regexp.QuoteMeta(ManifestFile) + `$`)

// PodAt returns the name of the Pod whose manifest a file is.
func PodAt(file string) (pod string, isManifest bool) {
	match := podManifestPath.FindStringSubmatch(file)
	if match == nil {
		return "", false
	}
	return match[1], true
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
