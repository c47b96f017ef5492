package policy_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

// rule adds a rule that takes from the top level whatever change leaves alone.
func rule(name string, match object.Match, change func(*policy.Settings)) func(*flags) {
	return func(c *flags) {
		r := &policy.Rule{Match: match, Settings: c.Settings}
		r.Rule = name
		change(&r.Settings)
		c.Named = append(c.Named, r)
	}
}

func TestFirstMatchingRuleApplies(t *testing.T) {
	prod := labels.SelectorFromSet(labels.Set{"tier": "prod"})
	keeps := func(s *policy.Settings) { s.Keep = true }
	longer := func(s *policy.Settings) { s.SucceededTTL, s.OrphanGrace = 2*day, time.Hour }
	production, everything := rule("production", object.Match{NamespaceSelector: prod}, keeps),
		rule("all", object.Match{}, longer)
	inProd := f.Labelled(f.Namespace("batch"), "tier", "prod")
	const aDayMore = "wait succeeded 24h0m0s"
	run(t, []row{
		{name: "keep", objects: given(due(), inProd), want: "keep keep-rule", says: "production",
			flags: both(production, everything)},
		{name: "keep wins over a TTL mark", objects: given(ttl(due(), "0"), inProd), want: "keep keep-rule",
			flags: production},
		{name: "keep wins over an own TTL", objects: given(withOwnTTL(f.Succeeded("x", ago(day)), 0), inProd),
			want: "keep keep-rule", flags: production},
		{name: "keep covers orphans", objects: given(f.Service("x"), inProd), want: "keep keep-rule", flags: production},
		{name: "an earlier rule wins", objects: given(due(), inProd), want: aDayMore, flags: both(everything, production)},
		{name: "a later rule", objects: given(due()), want: aDayMore, flags: both(production, everything)},
		{name: "no rule", objects: given(due()), want: succeeded, flags: production},
		{name: "left out of the rule", objects: given(f.Failed("x", ago(day))), want: failed, flags: everything},
		{name: "grace", objects: given(f.Service("x")), want: "wait job-gone 1h0m0s", flags: everything},
		{name: "the Namespace's TTL wins", objects: given(due(), namespace("succeeded-ttl", "1d")), want: succeeded,
			flags: everything},
		{name: "no guard is turned off", objects: given(f.Owned(due(), f.CronJob("c"))), want: "keep owned",
			flags: everything},
		{name: "glob", objects: given(due()), want: aDayMore,
			flags: rule("r", object.Match{Namespaces: []string{"x", "b*"}}, longer)},
		{name: "one key fails", objects: given(due()), want: succeeded,
			flags: rule("r", object.Match{Namespaces: []string{"b*"}, Kinds: kinds.Set{kinds.Pod}}, longer)},
		{name: "selector", objects: given(f.Labelled(due(), "tier", "prod")), want: aDayMore,
			flags: rule("r", object.Match{Selector: prod}, longer)},
	})
}

func TestVolumeStaysIfItsRuleDependsOnLabelsThatAreGone(t *testing.T) {
	c := defaults()
	rule("ci", object.Match{NamespaceSelector: labels.SelectorFromSet(labels.Set{"tier": "ci"})},
		func(*policy.Settings) {})(c)
	if v := c.evaluate(t, policy.GraceTimer{}, now, f.Of("j", f.Volume("v", "gone", "x"))); v.Action != policy.Keep {
		t.Errorf("got %+v", v)
	}
}

func TestKeepAtMost(t *testing.T) {
	limit := func(c *flags) { c.KeepAtMost, c.Policy.GroupBy = policy.PerOutcome{Succeeded: 1}, "pipeline" }
	member := func(job *batchv1.Job) *batchv1.Job { return f.Labelled(job, "pipeline", "p") }
	older := func() *batchv1.Job { return member(f.Succeeded("x", ago(time.Hour))) }
	newer := func() *batchv1.Job { return member(f.Succeeded("y", now)) }
	generated := func(name string, at time.Time) f.Object {
		return f.Changed(f.Succeeded(name, at), func(job *batchv1.Job) { job.GenerateName = "run-" })
	}
	const early, usual = "delete over-limit -55m0s", "wait succeeded 23h0m0s"
	run(t, []row{
		{name: "beyond the limit", objects: given(older(), newer()), want: early, flags: limit},
		{name: "the newest", objects: given(newer(), older()), want: "wait succeeded 24h0m0s", flags: limit},
		{name: "five minutes at least", objects: given(member(f.Succeeded("x", ago(time.Minute))), newer()),
			want: "wait over-limit 4m0s", flags: limit},
		{name: "other outcome", objects: given(older(), member(f.Failed("y", now))), want: usual, flags: limit},
		{name: "other namespace", objects: given(older(), f.In("other", newer())), want: usual, flags: limit},
		{name: "other rule", objects: given(older(), f.Labelled(newer(), "a", "b")), want: usual,
			flags: both(limit, rule("r", object.Match{Selector: labels.SelectorFromSet(labels.Set{"a": "b"})},
				func(*policy.Settings) {}))},
		{name: "no group", objects: given(f.Succeeded("x", ago(time.Hour)), f.Succeeded("y", now)), want: usual,
			flags: limit},
		{name: "without the label", objects: given(generated("x", ago(time.Hour)), generated("y", now)), want: usual,
			flags: limit},
		{name: "TTL of never", objects: given(older(), newer()), want: "keep succeeded",
			flags: both(limit, func(c *flags) { c.SucceededTTL = duration.Never })},
		{name: "the Namespace's TTL", objects: given(older(), newer(), namespace("succeeded-ttl", "1d")), want: usual,
			flags: limit},
		{name: "TTL mark", objects: given(ttl(older(), "1d"), newer()), want: "wait ttl-mark 23h0m0s", flags: limit},
		{name: "minTTL", want: "wait over-limit 23h0m0s", flags: both(limit, func(c *flags) { c.SucceededTTL = 7 * day }),
			objects: given(
				f.Labelled(f.Labelled(f.FinishedPod("x", "", ago(time.Hour)), "pipeline", "p"), "kubernetes_executor", "True"),
				f.Labelled(f.FinishedPod("y", "", now), "pipeline", "p"))},
	})
}

func TestMaxTTL(t *testing.T) {
	const capped = "wait max-ttl 24h0m0s"
	twoDaysAtMost := func(c *flags) { c.MaxTTL = 2 * day }
	lastOne := both(twoDaysAtMost,
		func(c *flags) { c.KeepLast, c.Policy.GroupBy = policy.PerOutcome{Succeeded: 1}, "pipeline" })
	run(t, []row{
		{name: "TTL mark", objects: given(ttl(due(), "never")), want: capped, flags: twoDaysAtMost},
		{name: "shorter TTL mark", objects: given(ttl(due(), "1d")), want: "delete ttl-mark 0s", flags: twoDaysAtMost},
		{name: "Namespace", objects: given(due(), namespace("succeeded-ttl", "30d")), want: capped, flags: twoDaysAtMost},
		{name: "own TTL", objects: given(withOwnTTL(f.Succeeded("x", ago(day)), 1_000_000)), want: capped,
			flags: twoDaysAtMost},
		{name: "keepLast", objects: given(f.Labelled(due(), "pipeline", "p")), want: capped, flags: lastOne},
		{name: "not the operator's own TTL", objects: given(f.Failed("x", ago(day))), want: failed, flags: twoDaysAtMost},
		{name: "keep mark", objects: given(f.Annotated(due(), "gleaner/keep", "true")), want: "keep keep-mark",
			flags: twoDaysAtMost},
		{name: "unreadable TTL mark", objects: given(ttl(due(), "soon")), want: "keep bad-ttl", flags: twoDaysAtMost},
		{name: "managed marker", objects: given(ttl(f.Labelled(due(), "helm.sh/hook", "x"), "never")), want: "keep ttl-mark",
			flags: twoDaysAtMost},
		{name: "minTTL", objects: given(ttl(f.Held(f.Argo("x", "Succeeded", ago(day)), "workflows.argoproj.io/artifact-gc"),
			"30d")), want: "wait ttl-mark 696h0m0s", flags: twoDaysAtMost},
	})
}

func TestNotice(t *testing.T) {
	const notice = time.Hour
	announced := func(o f.Object, deadline time.Time) f.Object {
		return f.Annotated(o, object.DeleteAtKey, policy.FormatDeadline(deadline))
	}
	for name, test := range map[string]struct {
		object f.Object
		since  time.Time
		want   string
		write  policy.Announcement
	}{
		"due, and not announced": {due(), time.Time{}, "wait 1h0m0s", policy.GiveNotice},
		"far from its deadline":  {f.Succeeded("x", now), time.Time{}, "wait 24h0m0s", policy.NoAnnouncement},
		"running": {announced(due(), now.Add(notice/2)), ago(notice / 2), "wait 30m0s",
			policy.NoAnnouncement},
		"over":                    {announced(due(), now), ago(notice), "delete 0s", policy.NoAnnouncement},
		"the annotation was lost": {due(), ago(notice), "wait 1h0m0s", policy.GiveNotice},
		"the store was lost":      {announced(due(), ago(day)), time.Time{}, "wait 1h0m0s", policy.GiveNotice},
		"a later deadline is shown": {announced(due(), now.Add(time.Minute)), ago(notice), "wait 1h0m0s",
			policy.GiveNotice},
		"the annotation was altered":  {announced(due(), ago(day)), ago(notice / 2), "wait 30m0s", policy.CorrectDeadline},
		"the deadline has moved away": {announced(ttl(due(), "2d"), now), ago(notice), "wait 24h0m0s", policy.WithdrawNotice},
		"an orphan gets none":         {f.Service("x"), time.Time{}, "wait 30m0s", policy.NoAnnouncement},
	} {
		c := defaults()
		c.Settings.Notice, c.noticeSince = notice, test.since
		v := c.evaluate(t, policy.GraceTimer{}, now, test.object)
		if got := fmt.Sprint(v.Action, " ", v.DeleteAt.Sub(now)); got != test.want || v.Notice.Write != test.write {
			t.Errorf("%s: got %s and write %d, want %s and write %d", name, got, v.Notice.Write, test.want, test.write)
		}
	}
}
