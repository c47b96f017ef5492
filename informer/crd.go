package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// crdPoll is how often a missing CRD is looked for.
const crdPoll = 10 * time.Second

// followCRD runs an informer on the preferred version that the CRD serves. While it serves
// none, the kind counts as empty, so that nothing else waits for it.
func (s *source) followCRD(ctx context.Context) {
	kind := s.versions[0]
	if s.isGuard {
		// Most such CRDs are not installed, and a list would get a 403 for that where gleaner has no permission.
		kind = s.awaitCRD(ctx)
	}
	for ; kind != nil; kind = s.awaitCRD(ctx) {
		served, stop := context.WithCancel(ctx)
		r := s.newRun(kind)
		r.notServed = stop
		if err := r.start(served); err != nil {
			s.Log.Error("cannot watch", "resource", kind.Qualified(), "error", err)
			stop()
			return
		}
		<-served.Done()
		if ctx.Err() != nil {
			return
		}
		s.run.Store(nil)
		r.end()
	}
}

// awaitCRD returns the preferred version as soon as one is served, or nil when ctx ends.
func (s *source) awaitCRD(ctx context.Context) *kinds.Kind {
	preferred := s.versions[0]
	log := s.Log.With("kind", preferred.Name, "namespace", s.query.Namespace)
	for missing := false; ; {
		served, err := s.servedVersions(ctx)
		usable, before := s.versions.AtVersions(served), s.state()
		now := sourceState{open: true, unserved: len(served) > 0}
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			s.warn(err)
		case len(usable) > 0:
			if missing {
				log.Info("its CRD is now installed", "apiVersion", usable[0].APIVersion())
			}
			s.update(func(state *sourceState) { *state = sourceState{behind: true} })
			return usable[0]
		case now == before && missing:
		case now.unserved:
			log.Warn("its CRD does not serve the version that gleaner reads, so its objects are left alone; "+
				"upgrade gleaner, or describe a served version in --kind-file",
				"apiVersion", preferred.APIVersion(), "served", served)
		case !s.isGuard:
			log.Info("its CRD is not installed; gleaner keeps looking for it", "apiVersion", preferred.APIVersion())
		}
		if err == nil && (now != before || !missing) {
			missing = true
			s.setServed(nil)
			s.markListed()
			s.update(func(state *sourceState) { *state = now })
		}
		var poll <-chan time.Time
		if !s.isGuard || err != nil {
			poll = time.After(crdPoll)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-poll:
		case <-s.lookAgain:
		}
	}
}

// LookForCRDs fails if a CRD has been installed whose objects are not watched yet, and then has them
// watched. It is called before each deletion, so that an idle gleaner need not poll for a dozen CRDs.
func (all *Informers) LookForCRDs(ctx context.Context) (err error) {
	var asked *group
	var usable kinds.Set
	for _, s := range all.sources {
		if !s.versions[0].CRD || s.run.Load() != nil {
			continue
		}
		if asked != s.group {
			served, err := s.Client.ServedVersionsWithin(ctx, s.versions[0], cluster.DiscoveryAge)
			if err != nil {
				return err
			}
			asked, usable = s.group, s.versions.AtVersions(served)
		}
		if len(usable) > 0 { // guard: new-crd
			err = fmt.Errorf("%w: %s", ErrNewCRD, usable[0].Qualified())
			select {
			case s.lookAgain <- struct{}{}:
			default:
			}
		}
	}
	return err
}

// ErrNewCRD is wrapped by the error of LookForCRDs for a CRD that it has found.
var ErrNewCRD = errors.New("a kind that the object may own has been installed, and has yet to be listed")

// servedVersions lets the sources of all namespaces and kinds share an answer for a moment.
func (g *group) servedVersions(ctx context.Context) ([]string, error) {
	return g.Client.ServedVersionsWithin(ctx, g.versions[0], time.Second)
}

// versionIsGone asks discovery, because a 404 may come from a gateway.
func (r *informerRun) versionIsGone(ctx context.Context) bool {
	served, err := r.servedVersions(ctx)
	return err == nil && !slices.Contains(served, r.kind.Version) // guard: crd-discovery
}

// reported holds the objects that one informer has shown the handler, to report them as gone if their CRD is removed.
type reported struct {
	mu      sync.Mutex
	ended   bool
	objects map[object.Key]*object.Object
}

// note is called with mu held.
func (r *reported) note(old, current *object.Object) {
	if current == nil {
		delete(r.objects, old.Key)
	} else {
		r.objects[current.Key] = current
	}
}

// end reports the objects of a removed CRD as gone.
func (r *informerRun) end() {
	r.reported.mu.Lock()
	defer r.reported.mu.Unlock()
	r.reported.ended = true
	// This comes first, so that the objects' removal from the cache does not look like their deletion.
	r.setServed(nil)
	for _, o := range r.reported.objects {
		r.handler.Changed(o, nil)
	}
}
