package policy

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// maxSteps bounds the length of a chain of followers, and the number of parents that are followed for one object.
const maxSteps = 8

// Forecast finds the followers: the objects that stay only until another object goes, which is itself waiting, due or a follower.
type Forecast struct {
	Rules *Rules
	Facts Facts
	// Current returns the present verdict on an object, and the memory that went into it.
	Current func(*object.Object) (Verdict, Memory)
	Now     time.Time

	// known holds the fates that have been worked out, and nil for an object that stays. Without it,
	// objects with several owners each could make the work grow exponentially.
	known map[*object.Object]*Fate
}

// Fate says when a follower is expected to go. It is zero for any other object.
type Fate struct {
	Follows *object.Object
	At      time.Time
	// RestsOn are the deletions by gleaner that lead up to it. A live check could still call any of them off.
	RestsOn []Step
}

// Step is one deletion by gleaner.
type Step struct {
	Object  *object.Object
	Verdict Verdict
}

// after adds that the follower must wait for the object with the other fate.
func (f *Fate) after(o *object.Object, other Fate) {
	if f.Follows == nil || other.At.After(f.At) {
		f.Follows, f.At = o, other.At
	}
	for _, step := range other.RestsOn {
		if len(f.RestsOn) < maxSteps*maxSteps && !slices.ContainsFunc(f.RestsOn, func(s Step) bool { return s.Object == step.Object }) {
			f.RestsOn = append(f.RestsOn, step)
		}
	}
}

// Follow returns o's fate if o is a follower.
func (f Forecast) Follow(o *object.Object) Fate {
	if f.known == nil {
		f.known = map[*object.Object]*Fate{}
	}
	if fate, goes := f.fate(o, 0); goes && fate.Follows != nil {
		return fate
	}
	return Fate{}
}

// fate reports whether o will go. depth is the length of the chain of objects that wait for o.
func (f Forecast) fate(o *object.Object, depth int) (Fate, bool) {
	if o == nil || o.Terminating || depth == maxSteps {
		return Fate{}, false
	}
	if _, seen := f.known[o]; !seen {
		// Until its fate is known the object counts as staying, which ends a circle of owners.
		f.known[o] = nil
		if fate, goes := f.workOut(o, depth+1); goes {
			f.known[o] = &fate
		}
	}
	return *cmp.Or(f.known[o], &Fate{}), f.known[o] != nil
}

func (f Forecast) workOut(o *object.Object, depth int) (Fate, bool) {
	v, memory := f.Current(o)
	switch {
	case v.Pending():
		return Fate{At: v.NotBefore(f.Now, f.Now).DeleteAt, RestsOn: []Step{{o, v}}}, true
	case v.KeptBy != nil:
		if fate, goes := f.afterParents(o, v, memory, depth); goes {
			return fate, true
		}
	}
	return f.withOwners(o, depth)
}

// withOwners does as the garbage collector does, which deletes an object once all of its owners are gone.
func (f Forecast) withOwners(o *object.Object, depth int) (fate Fate, goes bool) {
	for _, reference := range o.Owners() {
		owner := f.Facts.Owner(o.Namespace, reference)
		ofOwner, goes := f.fate(owner, depth)
		if !goes {
			return Fate{}, false
		}
		fate.after(owner, ofOwner)
	}
	return fate, fate.Follows != nil
}

// afterParents takes away, one by one, the objects that keep o, and evaluates o again without them.
func (f Forecast) afterParents(o *object.Object, v Verdict, memory Memory, depth int) (fate Fate, goes bool) {
	remaining := without{Facts: f.Facts}
	memory = Memory{SeenParents: SeenParents(o, f.Facts, memory.SeenParents)}
	for v.KeptBy != nil && len(remaining.gone) < maxSteps {
		ofParent, goes := f.fate(v.KeptBy, depth)
		if !goes {
			return Fate{}, false
		}
		fate.after(v.KeptBy, ofParent)
		if kubernetesDeletesWith(o, v.KeptBy) {
			return fate, true
		}
		remaining.gone = append(remaining.gone, v.KeptBy)
		v = f.Rules.Evaluate(o, remaining, memory, fate.At)
	}
	// The parents are still there, so no live check could find them absent.
	v.Checks.Absent = nil
	fate.At, fate.RestsOn = v.NotBefore(fate.At, fate.At).DeleteAt, append(fate.RestsOn, Step{o, v})
	return fate, v.Pending()
}

// kubernetesDeletesWith is true of an EndpointSlice and its Service, and of a volume that is not retained and its claim.
func kubernetesDeletesWith(o, parent *object.Object) bool {
	return (o.NotRetained && parent.Kind == kinds.PVC) ||
		(o.Kind == kinds.EndpointSlice && slices.ContainsFunc(o.Links, func(l object.Link) bool { return l.UID == parent.UID }))
}

// without is the facts as they will be once some objects are gone.
type without struct {
	Facts
	gone []*object.Object
}

func (w without) unlessGone(o *object.Object) *object.Object {
	if slices.Contains(w.gone, o) {
		return nil
	}
	return o
}

func (w without) Get(key object.Key) *object.Object { return w.unlessGone(w.Facts.Get(key)) }

func (w without) ByUID(kind *kinds.Kind, namespace string, uid types.UID) *object.Object {
	return w.unlessGone(w.Facts.ByUID(kind, namespace, uid))
}

func (w without) Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		for o := range w.Facts.Linked(target, relation) {
			if w.unlessGone(o) != nil && !yield(o) {
				return
			}
		}
	}
}
