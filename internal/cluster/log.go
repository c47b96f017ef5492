package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/kinds"
)

const (
	// A log may take logTimeout in all, but is given up when no byte has come for logIdleTimeout.
	logTimeout     = 10 * time.Minute
	logIdleTimeout = 30 * time.Second
	// maxKubeletError is longer than any error that the kubelet puts into a log's body.
	maxKubeletError = 2048
	// checkedLines is how many lines at the end of a log are read twice.
	checkedLines = 10
)

// NoLogError says that a log does not exist.
type NoLogError struct {
	// Reason is what the API server or the kubelet said.
	Reason string
	// Doubtful is set for the words with which the kubelet also reports that its container runtime does not answer.
	Doubtful bool
}

func (e *NoLogError) Error() string { return e.Reason }

var (
	// noSuchRun matches the kubelet's 400 for a container that has never started, or has no earlier run.
	noSuchRun = regexp.MustCompile(`^(previous terminated container "[^"]+" in pod "[^"]+" not found|` +
		`container "[^"]+" in pod "[^"]+" is (not available|terminated|waiting to start.*))$`)

	// The kubelet sends the status 200 before it opens a log.
	// Any later error is therefore the end of the body, with no line end after it.
	containerRemoved = regexp.MustCompile(`^unable to retrieve container logs for \S+$`)
	fileRemoved      = regexp.MustCompile(
		`^failed to (try resolving symlinks in path|open log file) "[^\n]*: no such file or directory$`)
	readFailed = regexp.MustCompile(`failed to (try resolving symlinks in path|open log file|read log file|` +
		`seek \d+ in log file|reset seek in log file) "[^\n]*$|failed to get parse function: [^\n]*$`)
)

// LogRun names the log of one run of a container.
type LogRun struct {
	Pod       *corev1.Pod
	Container string
	Previous  bool
	// Running is set if the log may still grow.
	Running bool
}

// Log copies a log to w. The error is a *NoLogError if there is no such log, and w then holds nothing of use.
func (c *Client) Log(ctx context.Context, run LogRun, w io.Writer) error {
	whole, lastLines := &logBody{}, &logBody{}
	if err := c.readLog(ctx, run, nil, whole, w); err != nil || run.Running {
		return err
	}
	// If the kubelet's connection breaks, the API server ends its own reply as if the log had ended.
	// Only a second request can tell.
	if err := c.readLog(ctx, run, new(int64(checkedLines)), lastLines, io.Discard); err != nil {
		return fmt.Errorf("cannot check that the log is whole: %s", err.Error())
	}
	if !bytes.HasSuffix(whole.end, lastLines.end) || (whole.size > 0 && lastLines.size == 0) { // guard: log-cut-off
		return errors.New("the log was cut off on its way from the kubelet")
	}
	return nil
}

func (c *Client) readLog(ctx context.Context, run LogRun, tailLines *int64, body *logBody, w io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	pod := run.Pod
	body.idle = time.AfterFunc(logIdleTimeout, cancel)
	options := &corev1.PodLogOptions{Container: run.Container, Previous: run.Previous, TailLines: tailLines}
	stream, err := c.request(http.MethodGet, kinds.Pod, pod.Namespace).Name(pod.Name).SubResource("log").
		VersionedParams(options, scheme.ParameterCodec).Stream(ctx)
	if err == nil {
		_, err = io.Copy(io.MultiWriter(w, body), stream)
		err = errors.Join(err, stream.Close())
	}
	switch timedOut := !body.idle.Stop(); {
	case err != nil && timedOut:
		return fmt.Errorf("the kubelet sent nothing for %v", logIdleTimeout)
	case err != nil && saysThereIsNoLog(err, pod):
		return &NoLogError{Reason: err.Error()}
	case err != nil:
		return err
	case body.size <= maxKubeletError && (containerRemoved.Match(body.end) || fileRemoved.Match(body.end)):
		return &NoLogError{Reason: string(body.end), Doubtful: containerRemoved.Match(body.end)}
	case readFailed.Match(body.end): // guard: error-in-log-body
		return fmt.Errorf("the kubelet could not read the log: %.300q", readFailed.Find(body.end))
	}
	return nil
}

// saysThereIsNoLog takes no other 404 for an answer.
// A kubelet that has only just started sends one for Pods that it has yet to learn of.
func saysThereIsNoLog(err error, pod *corev1.Pod) bool {
	says := func(resource, name string) bool {
		return apierrors.IsNotFound(err) && namesObject(err, corev1.Resource(resource), name)
	}
	// The API server reports a missing Node under the resource that was asked for.
	isGone := says("pods", pod.Name) || says("pods", pod.Spec.NodeName) || says("nodes", pod.Spec.NodeName)
	return isGone || (apierrors.IsBadRequest(err) && noSuchRun.MatchString(err.Error())) // guard: log-error-holds
}

// logBody watches a log go by.
type logBody struct {
	idle *time.Timer
	size int64
	// end holds the last maxKubeletError bytes.
	end []byte
}

func (b *logBody) Write(data []byte) (int, error) {
	b.idle.Reset(logIdleTimeout)
	b.size += int64(len(data))
	b.end = append(b.end, data[max(len(data)-maxKubeletError, 0):]...)
	b.end = b.end[:copy(b.end, b.end[max(len(b.end)-maxKubeletError, 0):])]
	return len(data), nil
}
