// Package object holds the little that gleaner keeps of a Kubernetes object: the facts that the rules read.
// A Job of several kilobytes becomes a few hundred bytes.
package object

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
)

// Key names an object. For a PersistentVolume, Namespace is the namespace of its PVC.
type Key struct {
	Kind      *kinds.Kind
	Namespace string
	Name      string
}

// NamespaceKey names a Namespace object, which is indexed in the namespace that it defines.
func NamespaceKey(name string) Key { return Key{Kind: kinds.Namespace, Namespace: name, Name: name} }

// Ref is KIND/NAME, as gleaner explain takes it.
func (k Key) Ref() string { return k.Kind.Name + "/" + k.Name }

// Path is NAMESPACE/NAME.
func (k Key) Path() string { return k.Namespace + "/" + k.Name }

// Object is never changed after Reader.Read has returned it, so it can be shared without a lock.
type Object struct {
	Key
	identity
	// Links are the objects that this object refers to.
	Links []Link
	// shape holds a selector, a Job's labels or a small Service's manifest. It is zero for most kinds.
	shape unique.Handle[shape]
	// Finish is nil for anything but a finished workload.
	Finish *Finish
	// optional is nil for most leftovers, which have none of its fields.
	optional *optional
	// Matches are the rules whose kinds, selector and annotations match the object.
	Matches RuleSet

	// Generation is cut to 32 bits, which saves 16 bytes of each Object. It serves only to notice a change.
	Generation uint32
	// created is in seconds since the Unix epoch.
	created         uint32
	Terminating     bool
	OrphanFinalizer bool
	// Selected is whether the object matches --selector.
	Selected bool
	// HasOwnTTL is whether a workload, finished or not, has a TTL field of its own.
	HasOwnTTL bool
	// OnlyEvidence is whether an object of an enabled kind gets no verdict: a companion without a parent's
	// label, or a Pod that runs, unless it may expire.
	OnlyEvidence bool
	// Unread is whether only the metadata of a custom workload is known, so that Finish says nothing.
	Unread bool
	// AlwaysInUse is whether a companion selects every Pod, or has a backend that gleaner cannot check.
	// On a Service it marks the type ExternalName, which serves an Ingress without having endpoints.
	AlwaysInUse bool
	// Foreign is whether an EndpointSlice is managed by something other than Kubernetes' own controller.
	Foreign bool
}

type optional struct {
	owners []Owner
	marks  *Marks
	// more is nil for a finished Job, its Pods, and what it leaks.
	more *more
}

// more holds the facts that few leftovers have.
type more struct {
	linking         Linking
	podSelector     labels.Selector
	podLabels       *templateLabels
	labelHashes     []uint64
	furtherOwners   []uint64
	awaits          *[]labels.Selector
	rare            *rare
	announcement    *string
	expressionError string
	volume          string
	storage         int64
	// endpoints holds, for each endpoint of an EndpointSlice, the name of its Pod or nothing, and then a line feed.
	endpoints string

	endedRuns uint16

	bindsOthers, notRetained, needsService, stuck, noPodHasEnded, unreadByAirflow bool
	unreadByArgo, deselected, hasFailedRun, willKeepPods                          bool
}

// rare holds the facts that not even a running Pod usually has.
type rare struct {
	namespace NamespaceFacts
	// markersByRule is what the rules with markers of their own make of the object.
	markersByRule []markerOfRule
	aging         *Aging
	progress      *Progress
	work          *Work
	scheduledAt   time.Time
	isGleaner     bool
}

// Linking is what the rules of --link and --convention say about an object.
type Linking struct {
	// ByRule is whether any such rule gives the object a parent.
	ByRule bool
	// Problem says why a label's value cannot be trusted to name the parent.
	Problem  string
	MinGrace time.Duration
}

// Relation says why one object refers to another, which is called the target.
type Relation uint8

// The relations.
const (
	// BelongsTo means that the object is an orphan once every target that it belongs to is gone.
	BelongsTo Relation = iota
	// BelongsToUID is BelongsTo for a link that holds a UID and no name.
	BelongsToUID
	// Uses means that a Pod, a Job's template or a RoleBinding needs the target, which must therefore stay.
	Uses
	// Subdomain means that the target Service gives an unfinished Job's Pods their DNS names.
	Subdomain
	// Serves means that an EndpointSlice holds endpoints of the target Service.
	Serves
	// Backs means that the object must stay for as long as something uses the target, as a PV must for its PVC.
	Backs
	// OwnedBy means that a Service's owner is a workload with a cleanPodPolicy.
	OwnedBy
	// BelongsToLabel is BelongsTo for a link whose Name is KEY=VALUE. It stands for every object with that label.
	BelongsToLabel
	// HasLabel lets such a link find its targets. Its Kind is the object's own, and its Name is KEY=VALUE.
	HasLabel
	// RoutesTo means that the target Service is a backend of an Ingress.
	RoutesTo
	// RunsFor means that the target is a Pod's Job, or a driver Pod's SparkApplication.
	RunsFor
	// StepOf means that the target Job runs this Job as one of its steps, and reads it after it has finished.
	StepOf
	// TokenOf means that a Secret holds a token of the target ServiceAccount, and so is deleted with it.
	TokenOf
	// Stalls means that only the Pod's sidecars keep it, and so the target Job, from ending.
	Stalls
	// FailedRunOf and SucceededRunOf mean that the target CronJob has scheduled the Job. Their Name is a UID.
	FailedRunOf
	SucceededRunOf

	// The relations below can cross namespaces. In their links, Name is NAMESPACE/NAME.

	// UsesElsewhere is Uses for a PersistentVolume's Secrets, and for a claim that is cloned from another namespace.
	// Where Namespaces expire, each link into another namespace comes with one of these to that Namespace.
	UsesElsewhere
	// Awaits means that an init container waits for the target Job. With the name AnyName, Object.Awaits says which Jobs.
	Awaits
	// BoundTo means that the target is a claim's PersistentVolume, whose namespace is empty.
	BoundTo
)

// CrossesNamespaces reports whether the relation's links name the target's namespace too.
func (r Relation) CrossesNamespaces() bool { return r >= UsesElsewhere }

// Link points at an object, which need not exist.
type Link struct {
	Relation Relation
	// MustBeSeen is whether the parent counts as gone only if gleaner once saw it.
	MustBeSeen bool
	Kind       *kinds.Kind
	// Name is a UID if Relation is BelongsToUID.
	Name string
	// UID, if it is set, tells the target from a later object with the same name.
	UID types.UID
}

// Label is one term of a selector.
type Label struct{ Key, Value string }

// Marks returns what the object's labels and annotations ask of gleaner.
func (o *Object) Marks() Marks {
	if o.optional == nil {
		return Marks{}
	}
	return orZero(o.optional.marks)
}

// Created returns the object's creationTimestamp.
func (o *Object) Created() time.Time { return time.Unix(int64(o.created), 0) }

// MayStillRun reports whether a workload is unfinished, or is held for another reason than that it must not go alone.
func (o *Object) MayStillRun() bool {
	return o.Finish == nil || (o.Finish.Retention().Hold != "" && !o.Finish.Retention().Alone)
}

// ExpressionError says why a CEL expression of the object's kind failed on it. If it is not empty, Finish is nil.
func (o *Object) ExpressionError() string { return o.more().expressionError }

// Volume is the name of the PersistentVolume that a PVC is bound to, or empty.
func (o *Object) Volume() string { return o.more().volume }

// Storage is the size of a PVC in bytes.
func (o *Object) Storage() int64 { return o.more().storage }

// NotRetained reports whether the object is a PersistentVolume with a reclaim policy other than Retain.
func (o *Object) NotRetained() bool { return o.more().notRetained }

// NeedsService reports whether a Job is Indexed, is running in this cluster, and relies on its subdomain for DNS.
func (o *Object) NeedsService() bool { return o.more().needsService }

// Stuck reports whether no container of a Pod has ever started, because of its image or its configuration.
func (o *Object) Stuck() bool { return o.more().stuck }

// NoPodHasEnded reports whether a Job is running in this cluster, and has no Pod that succeeded or failed.
func (o *Object) NoPodHasEnded() bool { return o.more().noPodHasEnded }

// UnreadByAirflow reports whether Airflow created a Pod, and is not known to have read its result.
func (o *Object) UnreadByAirflow() bool { return o.more().unreadByAirflow }

// UnreadByArgo reports whether an Argo Workflow owns a Pod, and is not known to have read its result.
func (o *Object) UnreadByArgo() bool { return o.more().unreadByArgo }

// Deselected reports whether the object has a label that --selector rules out. It is known only with --pod-ttl.
func (o *Object) Deselected() bool { return o.more().deselected }

var nothingMore more

func (o *Object) more() *more {
	if o.optional == nil || o.optional.more == nil {
		return &nothingMore
	}
	return o.optional.more
}

// setMore may be called only while the object is being read.
func (o *Object) setMore() *more {
	if o.optional.more == nil {
		o.optional.more = &more{}
	}
	return o.optional.more
}

var nothingRare rare

func (o *Object) rare() *rare { return cmp.Or(o.more().rare, &nothingRare) }

// setRare may be called only while the object is being read.
func (o *Object) setRare() *rare {
	if o.more().rare == nil {
		o.setMore().rare = &rare{}
	}
	return o.more().rare
}

// Linking returns what the rules of --link and --convention say about the object.
func (o *Object) Linking() Linking { return o.more().linking }

// PodSelector returns the selector of a companion that selects Pods. It is nil if the companion selects no Pod.
func (o *Object) PodSelector() labels.Selector { return o.more().podSelector }

// BindsOthers reports whether a RoleBinding applies to ServiceAccounts that are not among its Links.
func (o *Object) BindsOthers() bool { return o.more().bindsOthers }

// Announcement returns the value of a workload's annotation DeleteAtKey, and whether it has one.
func (o *Object) Announcement() (deadline string, found bool) {
	return orZero(o.more().announcement), o.more().announcement != nil
}

// SameFacts reports whether a change is sure to alter no verdict, as when only the status of a Deployment changes.
func (o *Object) SameFacts(other *Object) bool {
	hasSameSpec := o.Kind.CreatesPodsForEver() && o.Generation == other.Generation && o.Generation != 0
	if o.Kind == kinds.Namespace {
		hasSameSpec = o.SameNamespaceFacts(other)
	}
	return hasSameSpec && o.UID() == other.UID() && o.Terminating == other.Terminating &&
		o.OrphanFinalizer == other.OrphanFinalizer && o.Marks() == other.Marks() && o.Matches == other.Matches &&
		o.Selected == other.Selected && o.Deselected() == other.Deselected() &&
		reflect.DeepEqual(o.more().announcement, other.more().announcement) && reflect.DeepEqual(o.rare(), other.rare()) &&
		slices.Equal(slices.Collect(o.OwnerHashes()), slices.Collect(other.OwnerHashes()))
}

// Target is the key of the object that l names. It has no meaning for BelongsToUID.
func (o *Object) Target(l Link) Key {
	if l.Relation.CrossesNamespaces() {
		namespace, name, _ := strings.Cut(l.Name, "/")
		return Key{Kind: l.Kind, Namespace: namespace, Name: name}
	}
	return Key{Kind: l.Kind, Namespace: o.Namespace, Name: l.Name}
}

// Targets returns the keys of the objects that o links to by the relation.
func (o *Object) Targets(relation Relation) (keys []Key) {
	for _, l := range o.Links {
		if l.Relation == relation {
			keys = append(keys, o.Target(l))
		}
	}
	return keys
}

// orZero reads an absent optional field as its zero value.
func orZero[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
