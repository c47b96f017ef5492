package deleter

import (
	"context"

	"gleaner/internal/object"
	"gleaner/store"
)

// Observer is told what a Deleter does. Any of its functions may be nil. They are called from the workers, with no lock held.
type Observer struct {
	// Attempting reports that an attempt has passed the rate limit. The function that it returns is called when the attempt has ended.
	Attempting func() (ended func())
	// Deleted reports each deletion once. In a dry run it reports what would have been deleted.
	Deleted func(ctx context.Context, key object.Key, r store.Record)
	// FoundInUse reports an orphan that the API server has shown to be in use.
	FoundInUse func(key object.Key)
	// Failed reports an attempt, or a look at an unconfirmed DELETE, that will be retried. tries counts the failures in a row.
	Failed func(key object.Key, tries int, err error)
}

type observers []Observer

func (all observers) attempting() (ended func()) {
	var ends []func()
	for _, o := range all {
		if o.Attempting != nil {
			ends = append(ends, o.Attempting())
		}
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func (all observers) deleted(ctx context.Context, key object.Key, r store.Record) {
	for _, o := range all {
		if o.Deleted != nil {
			o.Deleted(ctx, key, r)
		}
	}
}

func (all observers) foundInUse(key object.Key) {
	for _, o := range all {
		if o.FoundInUse != nil {
			o.FoundInUse(key)
		}
	}
}

func (all observers) failed(key object.Key, tries int, err error) {
	for _, o := range all {
		if o.Failed != nil {
			o.Failed(key, tries, err)
		}
	}
}
