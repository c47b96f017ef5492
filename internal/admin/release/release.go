// Package release finds the Pods and the Lease of a Helm release, and reaches its leader through the API server.
package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gleaner/internal/daemon/election"
	"gleaner/internal/daemon/hold"
	"gleaner/internal/object"
)

// container is the name of the daemon's container in the chart.
const container = "gleaner"

// Name names a Helm release.
type Name struct{ Namespace, Name string }

// ParseName reads NAMESPACE/NAME.
func ParseName(text string) (Name, error) {
	namespace, name, _ := strings.Cut(strings.ToLower(text), "/")
	n := Name{strings.TrimSpace(namespace), strings.TrimSpace(name)}
	if len(validation.IsDNS1123Label(n.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(n.Name)) > 0 {
		return Name{}, errors.New("give the Helm release as NAMESPACE/NAME, such as gleaner/gleaner")
	}
	return n, nil
}

// IsSet is false of the zero Name.
func (n Name) IsSet() bool { return n != Name{} }

func (n Name) String() string { return n.Namespace + "/" + n.Name }

// Release is an installed gleaner.
type Release struct {
	name   Name
	config *rest.Config
	client kubernetes.Interface
	// pods holds the newest Pod first. spec is that Pod's or, if there is none, the Deployment's.
	pods []corev1.Pod
	spec *corev1.PodSpec
}

// NoLeaderError says that no running Pod of a release leads, and what the Pods show of the cause.
type NoLeaderError struct{ error }

// Find lists the release's Pods.
func Find(ctx context.Context, config *rest.Config, client kubernetes.Interface, name Name) (*Release, error) {
	options := metav1.ListOptions{LabelSelector: labels.Set{"app.kubernetes.io/instance": name.Name}.String()}
	list, err := client.CoreV1().Pods(name.Namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot find the release %s: %w", name, err)
	}
	r := &Release{name: name, config: config, client: client}
	r.pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !runsDaemon(&pod.Spec) })
	slices.SortFunc(r.pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if len(r.pods) > 0 {
		r.spec = &r.pods[0].Spec
		return r, nil
	}
	// A release that is scaled to zero, or is between two Pods, can still be paused. The reader's Role does not allow
	// this request, and has no need of it.
	if deployments, err := client.AppsV1().Deployments(name.Namespace).List(ctx, options); err == nil {
		for _, deployment := range deployments.Items {
			if r.spec = &deployment.Spec.Template.Spec; runsDaemon(r.spec) {
				return r, nil
			}
		}
	}
	return nil, fmt.Errorf("the release %s has no Pod of gleaner; helm list --all-namespaces shows the releases", name)
}

func runsDaemon(spec *corev1.PodSpec) bool { return flagOf(spec, "store") != "" }

// flagOf returns the value that the chart has passed for a flag, or "".
func flagOf(spec *corev1.PodSpec, flag string) (value string) {
	for _, c := range spec.Containers {
		for _, arg := range c.Args {
			if text, found := strings.CutPrefix(arg, "--"+flag+"="); found && c.Name == container {
				value = text
			}
		}
	}
	return value
}

// lease returns an empty name if the release runs without leader election.
func (r *Release) lease() Name {
	namespace := cmp.Or(flagOf(r.spec, "leader-elect-resource-namespace"), r.name.Namespace)
	return Name{namespace, flagOf(r.spec, "leader-elect-resource-name")}
}

func (r *Release) leader(ctx context.Context) (*corev1.Pod, error) {
	var host string
	if name := r.lease(); name.Name != "" {
		lease, err := r.client.CoordinationV1().Leases(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, r.noLeader()
		} else if err != nil {
			return nil, fmt.Errorf("cannot learn which Pod of %s leads: %w", r.name, err)
		}
		host, _, _ = strings.Cut(*cmp.Or(lease.Spec.HolderIdentity, new("")), "_")
		if host == "" {
			return nil, r.noLeader()
		}
	}
	for i, pod := range r.pods {
		// The kubelet cuts a long Pod name short to make the host name.
		if isRunning(&pod) && strings.HasPrefix(pod.Name, host) {
			return &r.pods[i], nil
		}
	}
	return nil, r.noLeader()
}

func (r *Release) noLeader() error {
	if len(r.pods) == 0 {
		return NoLeaderError{fmt.Errorf("the release %s has no Pod; see kubectl -n %s describe deployments",
			r.name, r.name.Namespace)}
	}
	for _, pod := range r.pods {
		if trouble := troubleOf(&pod); trouble != "" {
			return NoLeaderError{fmt.Errorf("no running Pod of %s leads; the Pod %s shows: %s", r.name, pod.Name, trouble)}
		}
	}
	return NoLeaderError{fmt.Errorf("no running Pod of %s leads yet; see kubectl -n %s get pods",
		r.name, r.name.Namespace)}
}

// SetPaused sets the mark on the Lease, or removes every key that asks for a pause.
// To resume also ends a hold, and endedHold reports whether there was one.
func (r *Release) SetPaused(ctx context.Context, paused bool) (endedHold bool, err error) {
	name := r.lease()
	if name.Name == "" {
		return false, fmt.Errorf("the release %s runs without leader election, and so has no Lease to mark", r.name)
	}
	leases := r.client.CoordinationV1().Leases(name.Namespace)
	metadata := map[string]map[string]*string{"annotations": {object.PauseMark: new("true")}}
	if !paused {
		lease, err := leases.Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		removed := map[string]*string{}
		for _, key := range election.PauseKeys(lease) {
			removed[key] = nil
		}
		metadata = map[string]map[string]*string{"annotations": maps.Clone(removed), "labels": removed}
		// This names the policy, so if yet another has come by now, that one is still held. Between two leaders the
		// Lease may name a policy that is being rolled back, and which nobody means to accept.
		hasLeader := lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity != ""
		if held := hold.Read(&lease.ObjectMeta).Held; held != "" && hasLeader {
			endedHold = true
			maps.Copy(metadata["annotations"], hold.Annotations(hold.Record{LastRun: held}))
		}
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": metadata})
	if err == nil {
		_, err = leases.Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if paused && apierrors.IsNotFound(err) {
		// No replica has come as far as the election. The first that does takes this Lease, and so starts paused.
		meta := metav1.ObjectMeta{Name: name.Name, Annotations: map[string]string{object.PauseMark: "true"}}
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			_, err = leases.Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}
	return endedHold, err
}
