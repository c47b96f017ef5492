package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"gleaner/internal/archive/sink"
)

// Manifest returns a workload's manifest as JSON.
func (a *Archive) Manifest(ctx context.Context, found *Found) ([]byte, error) {
	if found.hasManifest {
		return a.readManifest(ctx, found.Workload, ManifestFile)
	}
	files, err := a.filesOf(ctx, found.Workload)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s has no manifest of the workload", a.URL.Of(found.Folder()))
	if pods := podsIn(found, files); len(pods) > 0 {
		err = fmt.Errorf("%w; its Pods, for --pod, are %s", err, few(podNames(pods)))
	}
	return nil, err
}

// PodManifest returns a Pod's manifest as JSON. If several Pods have had the name, as after a retry, it chooses the one
// that was created last, and tells warn.
func (a *Archive) PodManifest(ctx context.Context, found *Found, name string, warn func(string)) ([]byte, error) {
	files, err := a.filesOf(ctx, found.Workload)
	if err != nil {
		return nil, err
	}
	pods := podsIn(found, files)
	if !slices.Contains(podNames(pods), name) {
		return nil, noSuchPod(name, podNames(pods))
	}
	var latest []byte
	var uids []string
	var latestUID string
	for _, pod := range pods {
		file := PodManifestFile(pod.Name, pod.UID)
		if pod.Name != name || !files.has(file) {
			continue
		}
		manifest, err := a.readManifest(ctx, found.Workload, file)
		if err != nil {
			return nil, err
		}
		if uids = append(uids, pod.UID); !creationOf(manifest).Before(creationOf(latest)) {
			latest, latestUID = manifest, pod.UID
		}
	}
	if len(uids) == 0 {
		return nil, fmt.Errorf("%s has no manifest of the Pod %q", a.URL.Of(found.Folder()), name)
	}
	if len(uids) > 1 {
		warn(fmt.Sprintf("%d Pods have had this name. This is the last, which has the UID %s.", len(uids), latestUID))
	}
	return latest, nil
}

func (a *Archive) readManifest(ctx context.Context, w Workload, file string) ([]byte, error) {
	data, err := sink.ReadFile(ctx, a, w.Folder()+"/"+file)
	if err == nil && !json.Valid(data) {
		err = errDamaged
	}
	if err != nil {
		return nil, a.cannotRead(w, file, err)
	}
	return data, nil
}

// creationOf is zero for a manifest that is missing or damaged.
func creationOf(manifest []byte) time.Time {
	var object struct {
		Metadata struct{ CreationTimestamp time.Time }
	}
	_ = json.Unmarshal(manifest, &object)
	return object.Metadata.CreationTimestamp.UTC()
}

// containersOf returns the containers of a Pod's manifest in the order in which they start.
func containersOf(manifest []byte) (names []string) {
	var pod struct {
		Spec struct{ InitContainers, Containers, EphemeralContainers []struct{ Name string } }
	}
	// Without a manifest that can be read, the logs are only in another order.
	_ = json.Unmarshal(manifest, &pod)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers, pod.Spec.EphemeralContainers) {
		names = append(names, container.Name)
	}
	return names
}
