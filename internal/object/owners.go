package object

import (
	"hash/maphash"
	"iter"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
)

// Owner is an owner reference.
type Owner struct {
	groupKind    unique.Handle[schema.GroupKind]
	Name         string
	UID          types.UID
	IsController bool
}

// Type returns the owner's group and kind.
func (o Owner) Type() schema.GroupKind { return o.groupKind.Value() }

// Is reports whether the owner is of the given kind.
func (o Owner) Is(kind *kinds.Kind) bool {
	return o.Type() == schema.GroupKind{Group: kind.Group, Kind: kind.Kind}
}

// String is KIND/NAME, for messages.
func (o Owner) String() string { return o.Type().Kind + "/" + o.Name }

// Owners returns the owner references. If an EndpointSlice's owners are all Services, they are its Links instead.
func (o *Object) Owners() []Owner {
	if o.optional == nil {
		return nil
	}
	return o.optional.owners
}

// ownerOfKind returns the first owner of the kind, or nil.
func (o *Object) ownerOfKind(kind *kinds.Kind) *Owner {
	for i := range o.Owners() {
		if owner := &o.Owners()[i]; owner.Is(kind) {
			return owner
		}
	}
	return nil
}

// OwnerHashes yields the HashUID of every owner, even of those past the most that Owners holds.
func (o *Object) OwnerHashes() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, owner := range o.Owners() {
			if !yield(HashUID(owner.UID)) {
				return
			}
		}
		for _, hash := range o.more().furtherOwners {
			if !yield(hash) {
				return
			}
		}
	}
}

var hashSeed = maphash.MakeSeed()

// HashUID stands for a UID where memory matters.
func HashUID(uid types.UID) uint64 { return maphash.String(hashSeed, string(uid)) }

// OwnersOf trims the owner references of an object that is not cached.
func OwnersOf(meta metav1.Object) []Owner {
	o := &Object{optional: &optional{}}
	o.readOwners(meta)
	return o.Owners()
}

func (o *Object) readOwners(meta metav1.Object) {
	references := meta.GetOwnerReferences()
	for _, ref := range references[:min(len(references), maxOwners)] {
		group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
		o.optional.owners = append(o.optional.owners, Owner{
			groupKind: unique.Make(schema.GroupKind{Group: bounded(group), Kind: bounded(ref.Kind)}),
			Name:      bounded(ref.Name), UID: types.UID(bounded(string(ref.UID))), IsController: orZero(ref.Controller),
		})
	}
	if len(references) <= maxOwners {
		return
	}
	// No flag can allow an owner of this kind, so the object stays.
	further := Owner{groupKind: unique.Make(schema.GroupKind{Kind: "further owners"})}
	o.optional.owners = append(o.optional.owners, further) // guard: many-owners
	for _, ref := range references[maxOwners:] {
		o.setMore().furtherOwners = append(o.more().furtherOwners, HashUID(ref.UID)) // guard: further-owners
	}
}
