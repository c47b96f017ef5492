package reports

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/stage"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Name is the name of the ConfigMap.
const Name = "gleaner-report"

// The label and the annotation must not start with gleaner, because such a key is a mark, and keeps things.
const (
	releaseLabel      = "report.gleaner/release"
	writtenAnnotation = "report.gleaner/written"
	dataKey           = "report"
	fieldManager      = "gleaner"
)

func scopeOf(p *policy.Policy) []string {
	if len(p.Namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return p.Namespaces
}

// Permissions lists what the reports need. Only create reaches other ConfigMaps, because RBAC cannot limit it by name.
func Permissions(p *policy.Policy) (all []cluster.Permission) {
	resource := corev1.Resource("configmaps")
	for _, namespace := range scopeOf(p) {
		all = append(all, cluster.Permission{Verb: "create", Resource: resource, Namespace: namespace})
		for _, verb := range []string{"list", "watch", "patch", "delete"} {
			all = append(all, cluster.Permission{Verb: verb, Resource: resource, Namespace: namespace, Name: Name})
		}
	}
	return all
}

type digest [sha256.Size]byte

func digestOf(text string) digest { return sha256.Sum256([]byte(text)) }

// existing is what the cache holds of a ConfigMap that has the report's name.
type existing struct {
	metav1.ObjectMeta
	// release is empty if no gleaner made it.
	release   string
	writtenAt time.Time
	text      digest
	// hasAdditions is whether someone has marked it, or has put data of their own into it.
	hasAdditions bool
}

func trim(m *corev1.ConfigMap) *existing {
	e := &existing{release: m.Labels[releaseLabel], text: digestOf(m.Data[dataKey])}
	e.Name, e.Namespace, e.UID, e.ResourceVersion = m.Name, m.Namespace, m.UID, m.ResourceVersion
	e.DeletionTimestamp = m.DeletionTimestamp
	// A time that cannot be read counts as long ago.
	e.writtenAt, _ = time.Parse(time.RFC3339, m.Annotations[writtenAnnotation])
	isOther := func(key string) bool { return key != dataKey }
	e.hasAdditions = len(m.BinaryData) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(m.Data)), isOther) ||
		len(object.AddressedToGleaner(m)) > 0
	return e
}

// configMaps watches and writes the ConfigMaps that have the report's name, and no other.
type configMaps struct {
	env    *stage.Env
	client typedcorev1.ConfigMapsGetter
	// release is the value of releaseLabel. It is a hash, because a release's name can hold another namespace's.
	release string
	// watches holds one for each of --namespace, or else one under the empty name.
	watches map[string]namespaceWatch
}

type namespaceWatch struct {
	cache    cache.Store
	informer cache.Controller
}

// newConfigMaps calls changed with nil for a ConfigMap that is gone.
func newConfigMaps(env *stage.Env, config Config, changed func(namespace string, now *existing)) *configMaps {
	c := &configMaps{env: env, client: config.Client, watches: map[string]namespaceWatch{}}
	c.release = fmt.Sprintf("%.8x", digestOf(config.Release))
	put := func(o any) { changed(o.(*existing).Namespace, o.(*existing)) }
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc: put, UpdateFunc: func(_, o any) { put(o) },
		DeleteFunc: func(o any) {
			if name, err := cache.DeletionHandlingObjectToName(o); err == nil {
				changed(name.Namespace, nil)
			}
		},
	}
	for _, namespace := range scopeOf(env.Policy) {
		var w namespaceWatch
		w.cache, w.informer = cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: c.listWatch(namespace), ObjectType: &corev1.ConfigMap{}, Handler: handler,
			Transform: func(o any) (any, error) {
				if m, isWhole := o.(*corev1.ConfigMap); isWhole {
					return trim(m), nil
				}
				return o, nil
			},
		})
		c.watches[namespace] = w
	}
	return c
}

// plainList keeps client-go from streaming lists, which never end on an API server with an old etcd.
type plainList struct{ *cache.ListWatch }

func (plainList) IsWatchListSemanticsUnSupported() bool { return true }

// listWatch selects by name, which lets RBAC limit the list and the watch to that name.
func (c *configMaps) listWatch(namespace string) cache.ListerWatcher {
	client, byName := c.client.ConfigMaps(namespace), fields.OneTermEqualSelector("metadata.name", Name).String()
	warnings := rate.Sometimes{Interval: time.Hour}
	warnIfForbidden := func(err error) {
		if apierrors.IsForbidden(err) {
			warnings.Do(func() {
				c.env.Log.Warn("may not watch the reports for tenants, so they are not kept; deletions go on", "error", err)
			})
		}
	}
	return plainList{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = byName
			list, err := client.List(ctx, options)
			warnIfForbidden(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = byName
			events, err := client.Watch(ctx, options)
			warnIfForbidden(err)
			return events, err
		},
	}}
}

// watch starts the watches, which stop when ctx ends.
func (c *configMaps) watch(ctx context.Context) {
	// client-go would log an error for every retry in every namespace.
	ctx = klog.NewContext(ctx, klog.Logger{})
	for _, w := range c.watches {
		go w.informer.RunWithContext(ctx)
	}
}

func (c *configMaps) awaitLists(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, w := range c.watches {
		cache.WaitForCacheSync(ctx.Done(), w.informer.HasSynced)
	}
}

// get returns nil if the namespace has no such ConfigMap. The answer may be stale, so each write has preconditions.
func (c *configMaps) get(namespace string) (_ *existing, isListed bool) {
	w, isWatched := c.watches[namespace]
	if !isWatched {
		w, isWatched = c.watches[metav1.NamespaceAll]
	}
	if !isWatched || !w.informer.HasSynced() {
		return nil, false
	}
	// The store is a map, and so cannot fail.
	o, _, _ := w.cache.GetByKey(cache.NewObjectName(namespace, Name).String())
	found, _ := o.(*existing)
	return found, true
}

// write creates the report if found is nil. Otherwise it changes only gleaner's keys, and only in that very version.
func (c *configMaps) write(ctx context.Context, namespace string, found *existing, text string) (*existing, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	m := &corev1.ConfigMap{Data: map[string]string{dataKey: text}}
	m.Name, m.Labels = Name, map[string]string{releaseLabel: c.release}
	m.Annotations = map[string]string{writtenAnnotation: c.env.ClusterClock.Now().UTC().Format(time.RFC3339)}
	var err error
	if found == nil {
		m, err = c.client.ConfigMaps(namespace).Create(ctx, m, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		m.UID, m.ResourceVersion = found.UID, found.ResourceVersion // guard: report-patch-precondition
		// A ConfigMap always has an encoding.
		patch, _ := json.Marshal(m)
		m, err = c.client.ConfigMaps(namespace).Patch(ctx, Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return nil, err
	}
	return trim(m), nil
}

func (c *configMaps) remove(ctx context.Context, found *existing) error {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	var options metav1.DeleteOptions
	// guard: report-delete-precondition
	options.Preconditions = &metav1.Preconditions{UID: &found.UID, ResourceVersion: &found.ResourceVersion}
	if err := c.client.ConfigMaps(found.Namespace).Delete(ctx, Name, options); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
