package survey

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// This file holds the clutter that no kind and no convention would remove.

const (
	// unmounted is the only reason that is not a verdict's, because such a claim gets no verdict.
	unmounted policy.Reason = "unmounted"
	// longRunning is the age from which unfinished work that nothing owns or manages looks forgotten.
	longRunning = 7 * duration.Day
)

// kept is an object that the base trial keeps.
type kept struct {
	object  *object.Object
	reason  policy.Reason
	stalled string
}

// cause is what the objects of a pile have in common.
type cause struct {
	kind   string
	reason policy.Reason
	// detail is the marker, the owner's kind or the finalizers.
	detail string
	remedy report.SurveyRemedy
}

// group is the piles of one namespace or creator.
type group struct {
	size     report.SurveySize
	remedies tally
}

// tally counts objects by what would reach them.
type tally map[report.SurveyRemedy]int

// best prefers a setting to advice, however few objects it reaches, and of two equals the harmless one.
func (t tally) best() (_ report.SurveyRemedy, reaches int) {
	best := slices.MaxFunc(slices.Collect(maps.Keys(t)), func(a, b report.SurveyRemedy) int {
		return cmp.Or(min(len(a.Setting), 1)-min(len(b.Setting), 1), t[a]-t[b],
			min(len(b.Risk), 1)-min(len(a.Risk), 1),
			cmp.Compare(b.Setting, a.Setting), cmp.Compare(b.Also, a.Also),
			cmp.Compare(b.Risk, a.Risk), cmp.Compare(b.Advice, a.Advice))
	})
	if best.Setting == "" {
		return best, 0
	}
	return best, t[best]
}

type piles struct {
	byCause                map[cause]*report.SurveySize
	byNamespace, byCreator map[string]*group
}

func newPiles() *piles {
	return &piles{map[cause]*report.SurveySize{}, map[string]*group{}, map[string]*group{}}
}

// add counts one object, whose size includes what it owns.
func (p *piles) add(c cause, namespace, creator string, size report.SurveySize) {
	if p.byCause[c] == nil {
		p.byCause[c] = &report.SurveySize{}
	}
	p.byCause[c].Merge(size)
	join := func(groups map[string]*group, name string) {
		if groups[name] == nil {
			groups[name] = &group{remedies: tally{}}
		}
		groups[name].size.Merge(size)
		groups[name].remedies[c.remedy]++
	}
	join(p.byNamespace, cmp.Or(namespace, "(none)"))
	join(p.byCreator, creator)
}

func (p *piles) addTo(result *report.Survey) {
	for c, size := range p.byCause {
		result.ByReason = append(result.ByReason, report.SurveyPile{
			Kind: c.kind, Reason: string(c.reason), Detail: c.detail, SurveySize: *size, SurveyRemedy: c.remedy,
		})
	}
	rows := func(groups map[string]*group) (rows []report.SurveyGroup) {
		for name, g := range groups {
			remedy, reaches := g.remedies.best()
			rows = append(rows, report.SurveyGroup{Name: name, SurveySize: g.size, SurveyRemedy: remedy, Reaches: reaches})
		}
		return rows
	}
	result.ByNamespace, result.ByCreator = rows(p.byNamespace), rows(p.byCreator)
}

// sinceOf is when a workload finished, or else when the object was created.
func sinceOf(o *object.Object) time.Time {
	if o.Finish != nil && !o.Finish.At.IsZero() {
		return o.Finish.At
	}
	return o.Created()
}

// noteFinalizers piles up an object whose deletion is past its grace period, and waits only for finalizers.
func (r *reading) noteFinalizers(kind *kinds.Kind, meta metav1.Object) {
	deleted := meta.GetDeletionTimestamp()
	if deleted == nil {
		return
	}
	namespace, finalizers := meta.GetNamespace(), meta.GetFinalizers()
	if kind == kinds.Namespace {
		namespace = meta.GetName()
		if len(finalizers) == 0 {
			// This one is in the spec, and stays for as long as the Namespace holds any object.
			finalizers = []string{"kubernetes"}
		}
	}
	// The API server's clock is known only to the second.
	isInGrace := deleted.After(r.client.Clock.Now().Add(2 * time.Second))
	if len(finalizers) == 0 || isInGrace || !r.scope.CoversNamespace(namespace) {
		return
	}
	size := report.SurveySize{Objects: 1, Oldest: deleted.UTC()}
	if o, err := r.plain.Read(kind, r.raw); err == nil {
		size.AddContents(o)
	}
	detail := strings.Join(slices.Sorted(slices.Values(finalizers)), ", ")
	r.piles.add(cause{kind.Name, policy.Terminating, detail, finalizerRemedy}, namespace, creatorOf(meta), size)
}

func (n *namespaceSurvey) isPartOfWorkload(o *object.Object) bool {
	return slices.ContainsFunc(n.facts.Owners(o), func(owner *object.Object) bool { return owner.Kind.IsWorkload() })
}

// mayBeClutter is false for what is in use, and for what is counted with its owner or by its finalizer.
func (n *namespaceSurvey) mayBeClutter(k kept) bool {
	switch o := k.object; {
	case o.Terminating || n.isPartOfWorkload(o):
		return false
	case o.Kind.IsWorkload():
		return true
	case k.reason == policy.Managed:
		// The policy looks at the marker before it looks for the parent.
		return !slices.ContainsFunc(o.Targets(object.BelongsTo), func(key object.Key) bool {
			return n.facts.Get(key) != nil
		})
	}
	return slices.Contains([]policy.Reason{
		policy.BadMark, policy.BadTTL, policy.DependentKept, policy.DependentInUse, policy.ParentUnknown,
		policy.NoServiceLink,
	}, k.reason)
}

func (n *namespaceSurvey) pileUp(k kept) {
	o, since := k.object, sinceOf(k.object)
	c := cause{kind: o.Kind.Name, reason: k.reason}
	remedy, detail, isReached := n.reach(o)
	switch isRunning := o.Kind.IsWorkload() && o.Finish == nil && k.reason != policy.BadExpression; {
	case isReached:
		c.remedy, c.detail = remedy, detail
	case k.stalled != "":
		c.remedy, c.detail = n.stalledRemedy(o), k.stalled
	case isRunning:
		if since = n.origins.of(o).overdueSince; since.IsZero() || k.reason != policy.Unfinished {
			return
		}
		c.remedy, c.detail = maxAgeRemedy(o.Kind), "for over "+duration.Format(longRunning)
	case k.reason == policy.Managed:
		c.remedy, c.detail = markerRemedy(n.origins.of(o).exemptions), o.Marks().Managed
	default:
		c.remedy = adviceOn(k.reason)
	}
	if k.reason == policy.Owned && len(o.Owners()) > 0 {
		c.detail = strings.TrimSuffix(o.Owners()[0].Type().Kind+", "+c.detail, ", ")
	}
	n.addToPile(c, o, since)
}

func (n *namespaceSurvey) addToPile(c cause, o *object.Object, since time.Time) {
	size := report.SurveySize{Objects: 1, Oldest: since.UTC()}
	cascade := n.facts.Cascade(o, index.Outlook{
		Gone: func(*object.Object) bool { return false }, Stays: func(*object.Object) bool { return false },
	})
	for _, member := range append([]*object.Object{o}, cascade.Members...) {
		if !n.counted[member] && !member.Terminating {
			n.counted[member] = true
			size.AddContents(member)
			n.charges.add(member, c.remedy)
		}
	}
	n.piles.add(c, n.name, n.origins.of(o).creator, size)
}

// pileUpUnmountedClaims counts a claim as mounted if the policy finds a user, which can also be a Pod template.
func (n *namespaceSurvey) pileUpUnmountedClaims() {
	if slices.ContainsFunc(usualUsers(kinds.PVC, n.base.policy.Features()), n.missing.Has) {
		return
	}
	use := policy.Use{Facts: n.facts, Ignored: func(object.Key) bool { return false }}
	for claim := range n.facts.OfKind(kinds.PVC, n.name) {
		if _, isUsed := use.Of(claim); isUsed || n.counted[claim] || claim.Terminating || n.isPartOfWorkload(claim) {
			continue
		}
		c := cause{kind: claim.Kind.Name, reason: unmounted}
		switch marks := claim.Marks(); {
		case marks.Keep || isMarkedKeep(n.facts.Namespace(n.name)):
			c.detail, c.remedy = string(policy.KeepMark), adviceOn(policy.KeepMark)
		case len(claim.Owners()) > 0:
			c.detail, c.remedy = "owned by "+claim.Owners()[0].Type().Kind, adviceOn(policy.Owned)
		case marks.Managed != "":
			c.detail, c.remedy = marks.Managed, managedClaimRemedy
		default:
			c.remedy = maxAgeRemedy(claim.Kind)
		}
		n.addToPile(c, claim, claim.Created())
	}
}

func isMarkedKeep(namespace *object.Object) bool {
	return namespace != nil && namespace.Marks().Keep
}
