package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"gleaner/internal/object"
)

// A list shows the cluster as it was when the list began, so a slow one is too old for a live check when it ends.
// The lists in this file then go on with a short watch of their own, which delivers what has changed meanwhile.
// They may visit an object twice. They report no deletion, but a Pod is terminating before it goes, and that they do.

const (
	slowList = 3 * time.Second
	// The API server ends the watch after catchUpTimeout. It must have been open here for catchUpTime by then.
	catchUpTimeout = 2 * time.Second
	catchUpTime    = time.Second
)

// LiveList visits the trimmed objects of a list. If that was slow, it returns the time up to which it has caught up.
func (c *Client) LiveList(ctx context.Context, q Query, visit func(*object.Object)) (caughtUpTo time.Time, err error) {
	return c.eachLive(ctx, q, func(raw runtime.Object) error {
		o, err := c.Reader.Read(q.Kind, raw)
		if err == nil {
			visit(o)
		}
		return err
	})
}

// LiveLabels is LiveList for only the name and labels of each object.
func (c *Client) LiveLabels(ctx context.Context, q Query, visit func(string, labels.Set)) (time.Time, error) {
	q.Metadata, q.mayStopEarly = true, true
	return c.eachLive(ctx, q, func(raw runtime.Object) error {
		o, err := meta.Accessor(raw)
		if err == nil {
			visit(o.GetName(), o.GetLabels())
		}
		return err
	})
}

func (c *Client) eachLive(ctx context.Context, q Query, visit func(runtime.Object) error) (time.Time, error) {
	began := time.Now()
	version, err := c.each(ctx, q, visit)
	ended := time.Now()
	if err != nil || ended.Sub(began) < slowList {
		return time.Time{}, err
	}
	err = c.changesSince(ctx, q, version, visit) // guard: slow-list-catches-up
	if err != nil {
		return time.Time{}, fmt.Errorf("listing the %s took %v, and gleaner cannot read what changed meanwhile: %w",
			q.Kind.Qualified(), ended.Sub(began).Round(time.Second), err)
	}
	return ended, nil
}

func (c *Client) changesSince(ctx context.Context, q Query, version string, visit func(runtime.Object) error) error {
	options := metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: new(int64(catchUpTimeout.Seconds()))}
	changes, err := c.Watch(ctx, q, options)
	if err != nil {
		return err
	}
	defer changes.Stop()
	opened := time.Now()
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if change.Type == watch.Added || change.Type == watch.Modified {
			if err := visit(change.Object); err != nil {
				return err
			}
		}
	}
	// client-go ends a watch in silence when its connection breaks, so only the time shows who has ended it.
	if time.Since(opened) < catchUpTime { // guard: catch-up-ends-early
		return errors.New("the watch ended early")
	}
	return ctx.Err()
}
