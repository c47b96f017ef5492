package reports

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// abandonedAfter is how long another release's report must have gone without a write before this one replaces it.
const abandonedAfter = 24 * time.Hour

var errNotListed = errors.New("the existing reports have not been listed yet")

// progress is what one look at a namespace leaves for the next.
type progress struct {
	// notBefore is the earliest time for the next write.
	notBefore time.Time
	// sent is the text of the last write, and stored what the API server made of it. A webhook can make them differ.
	sent, stored   digest
	writtenVersion string
	// wanted is the text that the last look came to.
	wanted digest
	// warning is the message that was logged last, so that a lasting obstacle takes one line.
	warning string
}

// look compares one namespace's report with what it should say, and writes it if they differ.
type look struct {
	*Reporter
	name string
	progress

	pending int
	// validFor is how long the report stays true if nothing changes, or zero for no limit.
	validFor time.Duration
	// postponed is set if the last write is too recent for another.
	postponed       bool
	namespaceIsGone bool
}

func (l *look) update(ctx context.Context) error {
	err := l.reconcile(ctx)
	// A conflict shows only that the watch was behind, and a failing watch has a warning of its own.
	isExpected := errors.Is(err, errNotListed) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if err != nil && !isExpected && ctx.Err() == nil {
		l.warn("cannot write the report for tenants; gleaner keeps trying, and deletions go on", "error", err)
	}
	return err
}

func (l *look) warn(message string, attrs ...any) {
	if l.warning != message {
		l.warning = message
		l.env.Log.Warn(message, append([]any{"namespace", l.name}, attrs...)...)
	}
}

func (l *look) reconcile(ctx context.Context) error {
	namespace := l.tracker.Namespace(l.name)
	if namespace == nil || namespace.Terminating {
		// Kubernetes removes the report with its namespace, and would refuse a new one.
		// One of --namespace is not forgotten, because it may only be that it cannot be read yet.
		if l.namespaceIsGone = len(l.env.Policy.Namespaces) == 0; l.namespaceIsGone {
			l.lately.forget(l.name)
		}
		return nil
	}
	found, isListed := l.cluster.get(l.name)
	switch {
	case !isListed:
		return errNotListed
	case found != nil && found.release == "": // guard: foreign-report-stays
		if l.isInScope(namespace) {
			l.warn("gleaner did not make the ConfigMap " + Name + " in this namespace, so it writes no report there")
		}
		return nil
	case found != nil && found.DeletionTimestamp != nil:
		// The watch tells when the finalizers have let it go.
		return nil
	}
	c, err := l.gather(namespace)
	if err != nil {
		return err
	}
	text := c.text()
	wanted := digestOf(text)
	hasNews := wanted != l.wanted
	l.wanted = wanted
	switch {
	case found == nil && c.isEmpty():
		return nil
	case found == nil:
		return l.write(ctx, nil, text)
	case found.release != l.cluster.release: // guard: report-of-another-release
		// Only news is a reason to take over, or else two idle releases would do so in turns.
		if !c.isEmpty() && hasNews && l.env.ClusterClock.Now().Sub(found.writtenAt) > abandonedAfter {
			return l.write(ctx, found, text)
		} else if !c.isOutOfScope {
			l.warn("another release of gleaner keeps the report in this namespace; " +
				"if that release is gone, delete the ConfigMap " + Name)
		}
		return nil
	case c.isEmpty() && found.hasAdditions: // guard: report-with-additions-stays
		// What a tenant has put there is not gleaner's to delete, so the report is only emptied.
	case c.isEmpty() && c.standstill == Standstill{}:
		return l.send(ctx, found, func() error { return l.cluster.remove(ctx, found) })
	}
	if found.text == wanted || (found.text == l.stored && wanted == l.sent) {
		return nil
	}
	return l.write(ctx, found, text)
}

func (l *look) isInScope(namespace *object.Object) bool {
	scope := &l.env.Policy.Scope
	return scope.CoversNamespace(l.name) && (!scope.ByNamespaceLabels || namespace.AsNamespace().Selected)
}

// gather finds nothing to report in a namespace that is out of scope.
func (l *look) gather(namespace *object.Object) (c content, err error) {
	c = content{namespace: l.name, standstill: l.config.Standstill()}
	if c.isOutOfScope = !l.isInScope(namespace); c.isOutOfScope {
		return c, nil
	}
	// The change that has led to this look may only have been staged.
	if err := l.tracker.Flush(); err != nil {
		return c, err
	}
	if c.next, err = readNext(l.env.Store, l.name); err != nil {
		return c, err
	}
	deletable := l.env.Policy.Features().Deletable()
	l.tracker.Read(func(s policy.State) { c.next.flagClaims(s.Facts, deletable, l.name) })
	// The history is read second, so that an object which goes meanwhile is in at least one of the lists.
	if err := l.lately.catchUp(); err != nil {
		return c, err
	}
	// An earlier namespace of this name may have been another team's.
	c.lately, l.validFor = l.lately.in(l.name, namespace.Created())
	c.window, c.times, l.pending = l.lately.window, timesIn(l.env.Policy, l.config.Selector, namespace), c.next.total
	return c, nil
}

func (l *look) write(ctx context.Context, found *existing, text string) error {
	return l.send(ctx, found, func() error {
		written, err := l.cluster.write(ctx, l.name, found, text)
		if err == nil {
			l.sent, l.stored, l.writtenVersion = digestOf(text), written.text, written.ResourceVersion
		}
		return err
	})
}

// send makes a request, unless the last one is too recent. found may be nil.
func (l *look) send(ctx context.Context, found *existing, request func() error) error {
	now := l.env.Clock.Now()
	if found != nil && l.notBefore.IsZero() {
		// An earlier process may have written it, at a time that is rounded down. An edit of that time cannot
		// postpone the write by more than the gap.
		l.notBefore = now.Add(min(found.writtenAt.Add(writeGap+time.Second).Sub(l.env.ClusterClock.Now()), writeGap))
	}
	if now.Before(l.notBefore) {
		l.postponed = true
		return nil
	}
	if err := l.pace.Wait(ctx); err != nil {
		return err
	}
	err := request()
	// A request that has failed counts too, because it may have taken effect.
	l.notBefore = l.env.Clock.Now().Add(writeGap)
	if err == nil {
		l.warning = ""
	}
	return err
}
