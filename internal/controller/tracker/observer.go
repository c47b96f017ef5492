package tracker

import (
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Observer is told what a Tracker learns. Any of its functions may be nil.
// They are called with the Tracker's lock held, so they must be quick and must not call the Tracker.
type Observer struct {
	// Changed reports an object that was added (old is nil), changed, or removed (current is nil).
	Changed func(old, current *object.Object)
	// Affected reports that a change to cause may have altered the verdict on dependent.
	Affected func(cause, dependent object.Key)
	// Evaluated reports every verdict, and also that an object no longer has one.
	Evaluated func(Evaluation)
	// Processed reports that a key from the queue has been evaluated, and whether a deletion, an adoption or an announcement is due for it.
	Processed func(key object.Key, due bool)
	// Released reports that a watch for which a due key has waited is back. Processed follows.
	Released func(key object.Key)
	// Deleted reports that an object is gone from the API server, although the cache may still hold it.
	Deleted func(key object.Key)
}

// Evaluation is the outcome of evaluating one key.
type Evaluation struct {
	Key object.Key
	// Object is nil if there is no verdict, because the object is gone or out of scope.
	Object  *object.Object
	Verdict policy.Verdict
	// Due is whether the verdict calls for a deletion, an adoption or an announcement that has not been carried out.
	Due bool
	// ReasonChanged is whether the action or the reason differs from that of the object's last verdict.
	ReasonChanged bool
	// Facts may be read only during the call of Observer.Evaluated.
	Facts  *index.Index
	Memory policy.Memory
}

type observers []Observer

func (all observers) changed(old, current *object.Object) {
	for _, o := range all {
		if o.Changed != nil {
			o.Changed(old, current)
		}
	}
}

func (all observers) affected(cause, dependent object.Key) {
	for _, o := range all {
		if o.Affected != nil {
			o.Affected(cause, dependent)
		}
	}
}

func (all observers) evaluated(e Evaluation) {
	for _, o := range all {
		if o.Evaluated != nil {
			o.Evaluated(e)
		}
	}
}

func (all observers) processed(key object.Key, due bool) {
	for _, o := range all {
		if o.Processed != nil {
			o.Processed(key, due)
		}
	}
}

func (all observers) released(key object.Key) {
	for _, o := range all {
		if o.Released != nil {
			o.Released(key)
		}
	}
}

func (all observers) deleted(key object.Key) {
	for _, o := range all {
		if o.Deleted != nil {
			o.Deleted(key)
		}
	}
}
