package informer

import (
	"context"
	"slices"
	"sync"
	"time"

	"gleaner/internal/clock"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// crdPoll is how often a missing CRD is looked for.
const crdPoll = 10 * time.Second

// followCRD runs an informer on the preferred version that the CRD serves. While it serves
// none, the kind counts as empty, so that nothing else waits for it.
func (s *source) followCRD(ctx context.Context) {
	for kind := s.versions[0]; kind != nil; kind = s.awaitCRD(ctx) {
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
		r.end()
	}
}

// awaitCRD returns the preferred version as soon as one is served, or nil when ctx ends.
func (s *source) awaitCRD(ctx context.Context) *kinds.Kind {
	preferred := s.versions[0]
	log := s.Log.With("kind", preferred.Name, "namespace", s.query.Namespace)
	for missing := false; ; {
		served, err := s.servedVersions(ctx)
		usable, before := s.versions.Where(func(k *kinds.Kind) bool { return slices.Contains(served, k.Version) }), s.state()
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
			return usable[0]
		case now == before && missing:
		case now.unserved:
			log.Warn("its CRD does not serve the version that gleaner reads, so its objects are left alone; upgrade gleaner, or describe a served version in --kind-file",
				"apiVersion", preferred.APIVersion(), "served", served)
		default:
			log.Info("its CRD is not installed; gleaner keeps looking for it", "apiVersion", preferred.APIVersion())
		}
		if err == nil && (now != before || !missing) {
			missing = true
			s.markListed()
			s.update(func(state *sourceState) { *state = now })
		}
		if (clock.Real{}).Sleep(ctx, crdPoll) != nil {
			return nil
		}
	}
}

// discovery is the last answer about a group's CRD. The sources of all namespaces share it for a moment.
type discovery struct {
	// mu is held during the request, so that the other sources wait for its answer.
	mu     sync.Mutex
	at     time.Time
	served []string
	err    error
}

func (g *group) servedVersions(ctx context.Context) ([]string, error) {
	d := &g.discovery
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.at) > time.Second {
		d.served, d.err = g.Client.ServedVersions(ctx, g.versions[0])
		d.at = time.Now()
	}
	return d.served, d.err
}

// versionIsGone asks discovery, because a 404 may come from a gateway.
func (r *informerRun) versionIsGone(ctx context.Context) bool {
	served, err := r.servedVersions(ctx)
	if err != nil || slices.Contains(served, r.kind.Version) { // guard: crd-discovery
		return false
	}
	return true
}

// reported is what one informer has told the handler, so that those objects can be reported as gone when their CRD is removed.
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
