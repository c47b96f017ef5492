// Package object holds the little that gleaner keeps of a Kubernetes object:
// the facts that the rules read. A Job of several kilobytes becomes a few
// hundred bytes.
package object

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
)

// Key names an object. A PersistentVolume is filed under its claim's namespace.
type Key struct {
	Kind      *kinds.Kind
	Namespace string
	Name      string
}

// NamespaceKey names a Namespace, which is filed under itself.
func NamespaceKey(name string) Key { return Key{Kind: kinds.Namespace, Namespace: name, Name: name} }

// Path is NAMESPACE/NAME.
func (k Key) Path() string { return k.Namespace + "/" + k.Name }

// Object is never changed once it is made, so it can be shared without a lock.
type Object struct {
	Key
	UID             types.UID
	ResourceVersion string
	Generation      int64
	// Links are the objects of its namespace that this one names.
	Links []Link
	// Selector is set for a Service that a rule may delete, in the order of its keys.
	Selector []Label
	// Finish is nil for anything but a finished workload.
	Finish *Finish
	// rare is nil for an object that has neither owners nor marks, as most leftovers are.
	rare   *rare
	packed string

	Terminating     bool
	OrphanFinalizer bool
	// Selected is whether it matches --selector or, for a Namespace, --namespace-selector.
	Selected bool
	// HasOwnTTL is whether a workload, finished or not, has a TTL field of its own.
	HasOwnTTL bool
	// NeedsService is whether a Job is Indexed, at work, and relies on its subdomain for DNS.
	NeedsService bool
	// HasJobLabel tells which of a companion kind's two watches an object came from.
	HasJobLabel bool
	// BindsOthers is whether a RoleBinding reaches ServiceAccounts that are not among its Links.
	BindsOthers bool
	// Retained is whether a PersistentVolume's reclaim policy is Retain.
	Retained bool
	// HasEndpoints and Foreign describe an EndpointSlice.
	HasEndpoints bool
	Foreign      bool
}

type rare struct {
	owners []Owner
	marks  *Marks
}

// Relation says why one object names another.
type Relation uint8

// The relations.
const (
	// BelongsTo: the object is a leftover once everything it belongs to is gone.
	BelongsTo Relation = iota
	// BelongsToUID is BelongsTo for a link that holds a UID and no name.
	BelongsToUID
	// Uses: the target must stay for as long as this object names it.
	Uses
	// Serves: a slice holds endpoints of the target Service.
	Serves
	// Backs: this object must stay for as long as something uses the target.
	Backs
	// OwnedBy: a Service's owner is a workload with a cleanPodPolicy.
	OwnedBy
	// Relations is the number of relations.
	Relations
)

// Link points at an object of the same namespace, which need not exist.
type Link struct {
	Relation Relation
	Kind     *kinds.Kind
	// Name is a UID if Relation is BelongsToUID.
	Name string
	// UID, if set, tells the target from a namesake.
	UID types.UID
}

// Label is one term of a selector.
type Label struct{ Key, Value string }

// Owner is an owner reference.
type Owner struct {
	Type schema.GroupKind
	Name string
	UID  types.UID
}

// Finish says how a workload ended.
type Finish struct {
	// At is zero if the workload does not say.
	At     time.Time
	Failed bool
	Pods   PodPolicy
	OwnTTL TTL
	// Group is nil if it has none, or --keep-last is off.
	Group *Group
}

// Group places a workload among those that --keep-last chooses from.
type Group struct {
	Name    string
	Created time.Time
}

// Marks returns what the object's labels and annotations ask of gleaner.
func (o *Object) Marks() Marks { return value(value(o.rare).marks) }

// Owners is empty for a slice whose owners are all Services: they are its Links.
func (o *Object) Owners() []Owner { return value(o.rare).owners }

// Target is the key of the object that l names. It has no meaning for BelongsToUID.
func (o *Object) Target(l Link) Key { return Key{Kind: l.Kind, Namespace: o.Namespace, Name: l.Name} }
