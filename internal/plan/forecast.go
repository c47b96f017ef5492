package plan

import (
	"context"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// forecast finds the followers: the objects that stay only until another object goes, which is itself waiting, due or a
// follower. It plays the deletions through. Each object that goes takes its dependents, and whatever it has kept is
// evaluated again without it.
type forecast struct {
	Walker
	// judge returns the verdict that evaluate gives, with whatever only the API server can add to it.
	judge judge
	// onVerdict, if it is not nil, is shown the present verdict on each object that is looked at.
	onVerdict func(*object.Object, policy.Verdict)

	// going holds the objects that will go, and staying those that have been looked at and are not known to go.
	going   map[object.Key]expectedDeletion
	staying map[object.Key]*stay
	// justGone and toEvaluate are the work that is left.
	justGone, toEvaluate []*object.Object
	// namespaces are those that go, and whose contents have yet to be looked at.
	namespaces []*object.Object
}

// expectedDeletion says when an object is expected to go. follows is nil if it waits for no other object.
type expectedDeletion struct {
	object, follows *object.Object
	at              time.Time
}

type stay struct {
	// isKeptByAnother is whether the verdict could change when another object goes.
	isKeptByAnother, isQueued bool
	// after is the last to go of the objects that have affected it.
	after *object.Object
}

func (w Walker) newForecast(j judge) *forecast {
	return &forecast{Walker: w, judge: j, going: map[object.Key]expectedDeletion{}, staying: map[object.Key]*stay{}}
}

func (f *forecast) goes(key object.Key) bool {
	_, found := f.going[key]
	return found
}

func (f *forecast) byTime(a, b *object.Object) int {
	return f.going[a.Key].at.Compare(f.going[b.Key].at)
}

// expectation is zero unless o is a follower.
func (f *forecast) expectation(o *object.Object) report.ExpectedDeletion {
	if d := f.going[o.Key]; d.follows != nil {
		return report.ExpectedDeletion{Follows: d.follows, At: d.at}
	}
	return report.ExpectedDeletion{}
}

// add looks at an object, and at the objects that it could follow.
func (f *forecast) add(o *object.Object) error {
	for next := []*object.Object{o}; len(next) > 0; next = next[1:] {
		o := next[0]
		if o == nil || f.goes(o.Key) || f.staying[o.Key] != nil {
			continue
		}
		v, err := f.judge(o, current(o))
		if err != nil {
			return err
		}
		if f.onVerdict != nil {
			f.onVerdict(o, v)
		}
		if v.Pending() {
			f.expectAt(o, v.DeleteAt)
		} else {
			next = append(next, f.stays(o, v.KeptBy)...)
		}
	}
	return nil
}

// expectAt is for an object that has a deadline of its own, which may have passed.
func (f *forecast) expectAt(o *object.Object, deadline time.Time) {
	f.Read(func(s policy.State) {
		if deadline.Before(s.Now) {
			deadline = s.Now
		}
	})
	f.expect(o, expectedDeletion{at: deadline})
}

// stays notes that o is not known to go, and returns the objects that it could follow.
func (f *forecast) stays(o, keptBy *object.Object) (leaders []*object.Object) {
	f.staying[o.Key] = &stay{isKeptByAnother: keptBy != nil}
	f.Read(func(s policy.State) {
		if f.Policy.Kinds.Has(kinds.Namespace) {
			leaders = append(leaders, s.Facts.Namespace(o.Namespace))
		}
		leaders = append(append(leaders, s.Facts.Owners(o)...), keptBy)
	})
	return leaders
}

func (f *forecast) expect(o *object.Object, d expectedDeletion) {
	delete(f.staying, o.Key)
	d.object = o
	f.going[o.Key], f.justGone = d, append(f.justGone, o)
	if o.Kind == kinds.Namespace {
		f.namespaces = append(f.namespaces, o)
	}
}

// run ends when nothing more follows from the objects that have been added.
func (f *forecast) run() (err error) {
	for err == nil {
		// A whole cascade goes first, so that a claim is evaluated again once, and not once for each Pod that mounts it.
		switch {
		case len(f.justGone) > 0:
			o := f.justGone[0]
			f.justGone = f.justGone[1:]
			err = f.follow(o)
		case len(f.toEvaluate) > 0:
			o := f.toEvaluate[0]
			f.toEvaluate = f.toEvaluate[1:]
			err = f.evaluate(o)
		case len(f.namespaces) > 0:
			o := f.namespaces[0]
			f.namespaces = f.namespaces[1:]
			err = f.empty(o)
		default:
			return nil
		}
	}
	return err
}

// empty has whatever is left in a Namespace follow it. That comes last, because an object may go sooner in another way.
func (f *forecast) empty(namespace *object.Object) error {
	var contents []*object.Object
	f.Read(func(s policy.State) { contents = slices.Collect(s.Facts.Contents(namespace)) })
	for _, o := range contents {
		if err := f.add(o); err != nil {
			return err
		}
	}
	at := f.going[namespace.Key].at
	for _, o := range contents {
		isLater := f.going[o.Key].follows != nil && f.going[o.Key].at.After(at)
		if !o.Terminating && (!f.goes(o.Key) || isLater) {
			f.expect(o, expectedDeletion{follows: namespace, at: at})
		}
	}
	return nil
}

// follow does what the garbage collector and the tracker would do once an object has gone.
func (f *forecast) follow(gone *object.Object) error {
	var dependents, affected []*object.Object
	f.Read(func(s policy.State) {
		dependents = slices.Collect(s.Facts.Dependents(gone))
		s.Facts.AffectedBy(gone, func(key object.Key, _ bool) {
			if o := s.Facts.Get(key); o != nil && !f.goes(key) {
				affected = append(affected, o)
			}
		})
	})
	for _, o := range dependents {
		if err := f.add(o); err != nil {
			return err
		}
		f.Read(func(s policy.State) {
			owners := s.Facts.CascadesFrom(o, func(owner *object.Object) bool { return f.goes(owner.Key) })
			switch {
			case f.goes(o.Key) || o.Terminating:
			case len(owners) > 0:
				last := slices.MaxFunc(owners, f.byTime)
				f.expect(o, expectedDeletion{follows: last, at: f.going[last.Key].at})
			default:
				// It has lost one of its owners, and so now goes with the others.
				affected = append(affected, s.Facts.Ancestors(o)...)
			}
		})
	}
	for _, o := range affected {
		if err := f.add(o); err != nil {
			return err
		}
		s := f.staying[o.Key]
		if s == nil || !s.isKeptByAnother {
			continue
		}
		if s.after == nil || f.byTime(gone, s.after) > 0 {
			s.after = gone
		}
		if !s.isQueued {
			s.isQueued, f.toEvaluate = true, append(f.toEvaluate, o)
		}
	}
	return nil
}

// evaluate finds the verdict that a kept object will have without the objects that go.
func (f *forecast) evaluate(o *object.Object) error {
	stays := f.staying[o.Key]
	if stays == nil {
		return nil
	}
	stays.isQueued = false
	at := f.going[stays.after.Key].at
	v, err := f.judge(o, func(s policy.State) policy.Verdict {
		_, memory := s.Current(o)
		memory = policy.Memory{
			SeenParents: policy.SeenParents(o, s.Facts, memory.SeenParents), Comebacks: memory.Comebacks,
			Suspension: memory.Suspension,
		}
		return f.Policy.EvaluateAfter(f.goes, o, s.Facts, memory, at)
	})
	switch {
	case err != nil:
		return err
	case !v.Pending():
		return f.add(v.KeptBy)
	}
	f.expect(o, expectedDeletion{follows: stays.after, at: v.NotBefore(at, at).DeleteAt})
	return nil
}

// LogFollowers logs the objects that would follow o, directly or in a chain. It is for a dry run.
func (w Walker) LogFollowers(o *object.Object) {
	f := w.newForecast(w.newJudge(context.Background()))
	// Without a client there is no request that could fail.
	_, _ = f.add(o), f.run()
	for key, d := range f.going {
		first := d.follows
		for first != nil && f.going[first.Key].follows != nil {
			first = f.going[first.Key].follows
		}
		if first == nil || first.Key != o.Key || (key.Kind == kinds.Pod && !w.Policy.Kinds.Has(kinds.Pod)) {
			continue
		}
		w.Log.Info("would follow", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "uid", d.object.UID(),
			"follows", d.follows.Ref(), "expectedAt", policy.FormatDeadline(d.at))
	}
}
