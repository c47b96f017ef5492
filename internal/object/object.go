// Package object holds the little that gleaner keeps of a Kubernetes object:
// the facts that the rules read. A Job of several kilobytes becomes a few
// hundred bytes.
package object

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
func (k Key) Ref() string { return k.Kind.Real().Name + "/" + k.Name }

// Path is NAMESPACE/NAME.
func (k Key) Path() string { return k.Namespace + "/" + k.Name }

// Object is never changed after Reader.Read has returned it, so it can be shared without a lock.
type Object struct {
	Key
	// path is NAMESPACE/NAME, of which Name is a part. The informers' caches use it as their key.
	path            string
	UID             types.UID
	ResourceVersion string
	// Links are the objects in the same namespace that this object refers to.
	Links []Link
	// shape holds the selector and a small Service's manifest. It is zero for most kinds.
	shape unique.Handle[shape]
	// Finish is nil for anything but a finished workload.
	Finish *Finish
	// optional is nil for most leftovers, which have none of its fields.
	optional *optional
	// Matches are the rules whose kinds and selector match the object or, for a Namespace, whose namespaces and namespaceSelector do.
	Matches RuleSet

	// Generation is cut to 32 bits, which saves 16 bytes of each Object. It is only compared with itself, to notice a change.
	Generation      uint32
	Terminating     bool
	OrphanFinalizer bool
	// Selected is whether the object matches --selector or, for a Namespace, --namespace-selector.
	Selected bool
	// HasOwnTTL is whether a workload, finished or not, has a TTL field of its own.
	HasOwnTTL bool
	// NeedsService is whether a Job is Indexed, is running in this cluster, and relies on its subdomain for DNS.
	NeedsService bool
	// WatchNumber is which of Reader.CompanionSelectors a companion matches.
	WatchNumber uint8
	// Stuck is whether no container of a Pod has ever started, because of its image or its configuration.
	Stuck bool
	// NoPodHasEnded is whether a Job is running in this cluster, and has no Pod that succeeded or failed.
	NoPodHasEnded bool
	// UnreadByAirflow is whether Airflow created a Pod, and is not known to have read its result.
	UnreadByAirflow bool
	// AlwaysInUse is whether a companion selects every Pod, or has a backend that gleaner cannot check.
	// On a Service it marks the type ExternalName, which serves an Ingress without having endpoints.
	AlwaysInUse bool
	// NotRetained is whether the object is a PersistentVolume with a reclaim policy other than Retain.
	NotRetained bool
	// HasEndpoints is whether an EndpointSlice lists any endpoint.
	HasEndpoints bool
	// Foreign is whether an EndpointSlice is managed by something other than Kubernetes' own controller.
	Foreign bool
}

type optional struct {
	owners          []Owner
	marks           *Marks
	expressionError string
	volume          string
	storage         int64
	// more is nil for the objects of a default installation.
	more *more
}

// more holds the facts that few objects have, such as those for links, Pod selectors and announcements.
type more struct {
	linking      Linking
	podSelector  labels.Selector
	podLabels    *PodLabels
	selectedBy   RuleSet
	announcement *string
	bindsOthers  bool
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
	// RelationCount is the number of relations.
	RelationCount
)

// Link points at an object in the same namespace. That object need not exist.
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

// Owner is an owner reference.
type Owner struct {
	Type         schema.GroupKind
	Name         string
	UID          types.UID
	IsController bool
}

// IsPod reports whether the owner is a Pod.
func (o Owner) IsPod() bool { return o.Type == schema.GroupKind{Kind: kinds.Pod.Kind} }

// Finish says how a workload ended.
type Finish struct {
	// At is zero if the workload does not say when it ended.
	At     time.Time
	Failed bool
	Pods   PodPolicy
	// FailureReason is what a failed workload's status gives as the cause, such as BackoffLimitExceeded. It may be empty.
	FailureReason string
	OwnTTL        TTL
	// Group is nil if the workload is in no group, or if nothing counts workloads.
	Group *Group
	// retention is nil unless the workload's kind has holds or a minTTL that apply to it.
	retention *Retention
}

// Retention is what a finished workload's kind says about keeping it.
type Retention struct {
	// Hold is the message of the first hold that is true, or empty.
	Hold   string
	MinTTL TTL
}

// Retention returns what the workload's kind says about keeping it.
func (f *Finish) Retention() Retention { return orZero(f.retention) }

// Group places a workload among the workloads that keepLast and keepAtMost choose from.
type Group struct {
	// Labels are those of Reader.GroupBy that the workload has. Which of them counts depends on the workload's rule.
	Labels []Label
	// Name is the group by the workload's owner or generateName, or empty.
	Name    string
	Created time.Time
}

// Marks returns what the object's labels and annotations ask of gleaner.
func (o *Object) Marks() Marks { return orZero(orZero(o.optional).marks) }

// Owners returns the owner references. It is empty for an EndpointSlice whose owners are all Services, since those are its Links.
func (o *Object) Owners() []Owner { return orZero(o.optional).owners }

// ExpressionError says why a CEL expression of the object's kind failed on it. If it is not empty, Finish is nil.
func (o *Object) ExpressionError() string { return orZero(o.optional).expressionError }

// Volume is the name of the PersistentVolume that a PVC is bound to, or empty.
func (o *Object) Volume() string { return orZero(o.optional).volume }

// Storage is the size of a PVC in bytes.
func (o *Object) Storage() int64 { return orZero(o.optional).storage }

func (o *Object) more() more { return orZero(orZero(o.optional).more) }

// setMore may be called only while the object is being read.
func (o *Object) setMore() *more {
	if o.optional.more == nil {
		o.optional.more = &more{}
	}
	return o.optional.more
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

// SameNamespaceFacts reports whether two versions of a Namespace give every object in it the same verdict.
func (o *Object) SameNamespaceFacts(other *Object) bool {
	return o.Marks() == other.Marks() && o.Selected == other.Selected && o.Matches == other.Matches
}

// Target is the key of the object that l names. It has no meaning for BelongsToUID.
func (o *Object) Target(l Link) Key { return Key{Kind: l.Kind, Namespace: o.Namespace, Name: l.Name} }

// orZero reads an absent optional field as its zero value.
func orZero[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
