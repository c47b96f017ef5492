package cluster

import (
	"cmp"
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

// noSuchRun matches the kubelet's 400 for a container that has never started, or has no earlier run.
var noSuchRun = regexp.MustCompile(`^(previous terminated container "[^"]+" in pod "[^"]+" not found|` +
	`container "[^"]+" in pod "[^"]+" is (not available|terminated|waiting to start.*))$`)

// LogRun names the log of one run of a container.
type LogRun struct {
	Pod       *corev1.Pod
	Container string
	Previous  bool
	// Running is set if the log may still grow.
	Running bool
	// Patience, unless it is 0, is how long the Node may take to send its first byte.
	Patience time.Duration
}

// Log copies a log to w. The error is a *NoLogError if there is no such log, and w then holds nothing of use.
func (c *Client) Log(ctx context.Context, run LogRun, w io.Writer) error {
	if run.Pod.Spec.NodeName == "" {
		// The API server would answer with an empty log.
		return &NoLogError{Reason: "the Pod was never scheduled"}
	}
	// If the kubelet's connection breaks, the API server ends its own reply as if the log had ended. Only a second
	// request can tell. The last lines are read first, so that they are part of the whole even if the log grows.
	lastLines := &logBody{}
	if err := c.readLog(ctx, run, new(int64(checkedLines)), lastLines, io.Discard); err != nil {
		return err
	}
	whole := &logBody{sought: lastLines.end, stamps: logStamps{sought: lastLines.stamps.last}}
	run.Patience = 0
	if err := c.readLog(ctx, run, nil, whole, w); err != nil {
		return err
	}
	if !whole.hasSought(run.Running) { // guard: log-cut-off
		return errors.New("the log was cut off on its way from the kubelet")
	}
	return nil
}

// readLog also finds an error that the kubelet has put into the body.
func (c *Client) readLog(ctx context.Context, run LogRun, tailLines *int64, body *logBody, w io.Writer) error {
	options := corev1.PodLogOptions{
		Container: run.Container, Previous: run.Previous, TailLines: tailLines, Timestamps: true,
	}
	if err := c.streamLog(ctx, run, options, body, w); err != nil {
		return err
	}
	failure := body.kubeletError()
	if failure == nil {
		return nil
	}
	// A container can print the same words, but only its lines get a timestamp.
	if body.stamps.current == "" { // guard: error-in-log-body
		return failure
	}
	// The error can also follow a part of such a line.
	again := &logBody{}
	if err := c.streamLog(ctx, run, options, again, io.Discard); err != nil {
		return err
	}
	if !again.endsLike(body) {
		return failure
	}
	return nil
}

func (c *Client) streamLog(
	ctx context.Context, run LogRun, options corev1.PodLogOptions, body *logBody, w io.Writer,
) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	pod, patience := run.Pod, cmp.Or(run.Patience, logIdleTimeout)
	idle := time.AfterFunc(patience, cancel)
	reply, err := stream(ctx, c.request(http.MethodGet, kinds.Pod, pod.Namespace).Name(pod.Name).SubResource("log").
		VersionedParams(&options, scheme.ParameterCodec))
	if err == nil {
		body.stamps.out = io.MultiWriter(w, body)
		_, err = io.Copy(io.MultiWriter(&body.stamps, keepWaiting{idle}), reply)
		err = errors.Join(cmp.Or(err, body.stamps.flush()), reply.Close())
	}
	switch timedOut := !idle.Stop(); {
	case err != nil && timedOut && body.size == 0:
		return fmt.Errorf("the kubelet sent nothing for %v", patience)
	case err != nil && timedOut:
		return fmt.Errorf("the kubelet sent nothing more for %v", logIdleTimeout)
	case err != nil && saysThereIsNoLog(err, pod):
		return &NoLogError{Reason: err.Error()}
	}
	return err
}

// keepWaiting puts a time-out off whenever bytes come.
type keepWaiting struct{ idle *time.Timer }

func (k keepWaiting) Write(data []byte) (int, error) {
	k.idle.Reset(logIdleTimeout)
	return len(data), nil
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
