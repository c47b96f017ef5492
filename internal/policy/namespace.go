package policy

import (
	"slices"
	"strings"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what keeps a Namespace that has expired. Running work does not, because ending that is the purpose.

func (r *Policy) isProtected(namespace string) bool {
	// Kubernetes reserves the prefix for itself.
	return namespace == "default" || strings.HasPrefix(namespace, "kube-") || slices.Contains(r.OwnNamespaces, namespace)
}

// CountsAsContent is false for what is already being deleted, unless it is marked. A claim that was deleted by mistake
// still has its data for as long as its Pod runs.
func CountsAsContent(o *object.Object) bool {
	if o.Marks().Protects() { // guard: marked-while-terminating
		return true
	}
	return !o.Terminating
}

// unlessContentsKeep is unlessCascadeKeeps for a Namespace.
func (e evaluation) unlessContentsKeep(v Verdict) Verdict {
	cascade := e.facts.Cascade(e.o, index.Outlook{Gone: func(o *object.Object) bool { return e.gone(o.Key) }})
	members := where(cascade.Members, CountsAsContent)
	if kept, found := e.missingPermission(members); found { // guard: namespace-missing-permission
		return kept
	}
	if kept, found := e.keptByContents(members, v); found { // guard: namespace-contents
		return kept
	}
	if unread := where(members, func(o *object.Object) bool { return o.Unread }); len(unread) > 0 {
		return awaitingRead(unread)
	}
	v.Cascade = cascade
	claims := where(members, func(o *object.Object) bool { return o.Kind == kinds.PVC })
	// Whatever uses a claim goes too.
	v = v.checking(where(e.checksOf(claims), func(check Check) bool {
		_, isUse := check.(Unused)
		return !isUse
	})...)
	if v.Action == Delete {
		v = v.checking(ContentsUnmarked{e.Policy})
	}
	return v
}

func (e evaluation) keptByContents(members []*object.Object, v Verdict) (Verdict, bool) {
	if i := slices.IndexFunc(members, (*object.Object).IsPartOfGleaner); i >= 0 { // guard: namespace-of-a-gleaner
		return keep(Protected, "It holds %s, which is part of a gleaner.", members[i].Ref()), true
	}
	return e.longestRequest(members, v, e.requestsOfContent)
}

func (e evaluation) requestsOfContent(o *object.Object) []request {
	requests := append(e.ofMarks(o), e.ofWork(o, true)...)
	if o.Finish != nil && (o.Kind != kinds.Pod || e.Kinds.Has(kinds.Pod)) && len(o.Owners()) == 0 && !o.Marks().TTL.Set {
		if outcome := e.of(o).outcome(); outcome.namespaceTTL.Set {
			ttl := min(outcome.namespaceTTL.Value, e.of(o).longestGranted())
			if outcome.namespaceTTL.Problem != "" {
				ttl = duration.Never
			}
			requests = append(requests, e.afterFinish(o, ttl, "Namespace's "+outcome.mark, "")) // guard: namespace-ttl-inside
		}
	}
	if r, stays := e.ofVolume(o); stays {
		requests = append(requests, r)
	}
	// What has an owner follows that owner's rule. All that is cached only as evidence is out of a broad rule's reach.
	if rule := e.of(o); rule.Keep && len(o.Owners()) == 0 && (e.Kinds.Has(o.Kind) || e.namesKindOf(rule.Rule, o)) {
		requests = append(requests, request{why: "which the rule " + quoted(rule.Rule) + " keeps"})
	}
	for i := range requests {
		requests[i].wayOut = "The Namespace goes once that has changed, or once that object is gone."
	}
	return requests
}

func (r *Policy) namesKindOf(name string, o *object.Object) bool {
	return slices.ContainsFunc(r.Named, func(rule *Rule) bool { return rule.Rule == name && rule.Kinds.Has(o.Kind) })
}

// KeptByContent reports whether an object that no cache holds keeps its Namespace, on which v is the pending verdict.
// If it does, KeptByContent returns that verdict.
func (r *Policy) KeptByContent(o *object.Object, v Verdict, now time.Time) (Verdict, bool) {
	namespace, facts := v.Cascade.Root, index.New()
	facts.Put(namespace)
	return r.newEvaluation(namespace, facts, Memory{}, now).keptByContents([]*object.Object{o}, v)
}

// KindsOfContents returns the kinds that KeptByContent can tell apart. Any other needs only a name.
func (r *Policy) KindsOfContents() kinds.Set {
	known := r.Features().Watched()
	for _, rule := range r.Named {
		known = known.With(rule.Kinds...)
	}
	return known.With(kinds.Builtin()...).With(kinds.ReplicaSet)
}

// MayKeepNamespace reports whether a change to o can alter the verdict on its Namespace.
// The deleter builds the whole cascade again, so this need not cover the objects that only go along.
func (r *Policy) MayKeepNamespace(o *object.Object, facts *index.Index) bool {
	namespace := facts.Namespace(o.Namespace)
	if !r.Kinds.Has(kinds.Namespace) || namespace == nil {
		return false
	}
	e := r.newEvaluation(namespace, facts, Memory{}, time.Time{})
	if !namespace.Marks().Expire && !e.hasMaxAge() {
		return false
	}
	return o.Kind == kinds.PV || o.Kind == kinds.PVC || o.Kind.Workload != nil || o.IsPartOfGleaner() ||
		len(e.requestsOfContent(o)) > 0
}

// ContentsUnreadable is the verdict on a Namespace in which gleaner may not list some resource.
func ContentsUnreadable(resource string) Verdict {
	v := keep(MissingPermission, "gleaner may not list %s, and so cannot tell whether anything in it is marked. "+
		"Grant the permission to list all resources.", resource)
	v.Lacks = "list " + resource
	return v
}

// ContentsUnknown is the verdict on a Namespace of which some part cannot be listed, as when an API service is down.
func ContentsUnknown(cause error) Verdict {
	return keep(Held, "gleaner cannot tell whether anything in it is marked: %.300s.", cause)
}
