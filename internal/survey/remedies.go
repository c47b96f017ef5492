package survey

import (
	"slices"
	"strings"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// This file finds the one setting that would reach an object, and says what that setting risks.

// lever is a setting that takes a time. Whether it reaches an object is for the policy to say.
type lever struct {
	key, flag string
	value     time.Duration
	field     func(*policy.Settings) *time.Duration
	// detail tells apart the piles of one reason.
	detail, risk string
}

// levers has the narrowest first.
var levers = []lever{
	sidecarLever,
	{
		"supersededTTL", "superseded-ttl", duration.Day,
		func(s *policy.Settings) *time.Duration { return &s.SupersededTTL },
		"superseded", "The failure's logs go, perhaps before anybody has read them.",
	},
	{
		"evictedPodTTL", "evicted-pod-ttl", duration.Day,
		func(s *policy.Settings) *time.Duration { return &s.EvictedPodTTL },
		"", "The Pod's status and logs go, which show why it was evicted.",
	},
	{
		"stuckTTL", "stuck-ttl", duration.Day,
		func(s *policy.Settings) *time.Duration { return &s.StuckTTL },
		"cannot start", "It deletes work that would start once its image or Secret is there.",
	},
	{
		"maxTTL", "max-ttl", 30 * duration.Day,
		func(s *policy.Settings) *time.Duration { return &s.MaxTTL },
		"", "It overrides every tenant who has asked for longer, or for never.",
	},
}

var sidecarLever = lever{
	"sidecarTTL", "sidecar-ttl", time.Hour,
	func(s *policy.Settings) *time.Duration { return &s.SidecarTTL },
	"sidecar", "It deletes a Job that still runs, so whatever waits for it never sees it succeed.",
}

func (l lever) remedy() report.SurveyRemedy {
	return report.SurveyRemedy{Setting: l.key + ": " + duration.Format(l.value), Risk: l.risk}
}

func (l lever) pulled(p policy.Policy) policy.Policy {
	*l.field(&p.Settings) = l.value
	return p
}

func leverFlags() (flags []string) {
	for _, l := range levers {
		flags = append(flags, "--"+l.flag+"="+duration.Format(l.value))
	}
	return flags
}

// reach returns the first setting under which the policy would delete a kept workload.
func (n *namespaceSurvey) reach(o *object.Object) (_ report.SurveyRemedy, detail string, found bool) {
	if !o.Kind.IsWorkload() {
		return report.SurveyRemedy{}, "", false
	}
	for _, l := range levers {
		if n.goesUnder(l.pulled(*n.base.policy), o) {
			return l.remedy(), l.detail, true
		}
	}
	remedy, found := n.reachByOwners(*n.base.policy, o)
	return remedy, "", found
}

func (n *namespaceSurvey) goesUnder(p policy.Policy, o *object.Object) bool {
	return p.Evaluate(o, n.facts, policy.Memory{}, n.now).Pending()
}

func (n *namespaceSurvey) reachByOwners(p policy.Policy, o *object.Object) (_ report.SurveyRemedy, found bool) {
	var names []string
	for _, owner := range o.Owners() {
		if !slices.Contains(p.AllowOwners, owner.Type()) {
			p.AllowOwners, names = append(p.AllowOwners, owner.Type()), append(names, owner.Type().String())
		}
	}
	if len(names) == 0 || !n.goesUnder(p, o) {
		return report.SurveyRemedy{}, false
	}
	return report.SurveyRemedy{
		Setting: report.ListSetting("allowOwners", names...),
		Risk:    "The owner loses its record of the run, and some owners then run it again.",
	}, true
}

// stalledRemedy is for a Job that sidecarTTL alone does not reach, as is usual for a CronJob's.
func (n *namespaceSurvey) stalledRemedy(o *object.Object) report.SurveyRemedy {
	second, found := n.reachByOwners(sidecarLever.pulled(*n.base.policy), o)
	if !found {
		second = markerRemedy(n.origins.of(o).exemptions)
	}
	if second.Setting == "" {
		return report.SurveyRemedy{Advice: "Make the sidecar an init container with restartPolicy: Always."}
	}
	both := sidecarLever.remedy()
	both.Also, both.AlsoRisk = second.Setting, second.Risk
	return both
}

func markerRemedy(exemptions string) report.SurveyRemedy {
	if exemptions == "" {
		return adviceOn(policy.Managed)
	}
	return report.SurveyRemedy{
		Setting: report.ListSetting("managedMarkers", strings.Split(exemptions, "\n")...),
		Risk:    "The tool may create the object again, and a Job then runs again.",
	}
}

func maxAgeRemedy(kind *kinds.Kind) report.SurveyRemedy {
	if kind == kinds.PVC {
		return report.SurveyRemedy{
			Setting: "rules[].maxAge: 90d", Risk: "It erases data that somebody may have put aside on purpose.",
		}
	}
	return report.SurveyRemedy{
		Setting: "rules[].maxAge: " + duration.Format(longRunning), Risk: "It deletes by age, even work that is running.",
	}
}

var (
	finalizerRemedy = report.SurveyRemedy{
		Advice: "Repair the finalizer's controller. Removing the finalizer skips its clean-up.",
	}
	managedClaimRemedy = report.SurveyRemedy{
		Advice: "Remove the claim with the tool that made it, which may erase its data.",
	}
)

func adviceOn(reason policy.Reason) report.SurveyRemedy {
	if reason == policy.Owned {
		// The usual advice names --allow-owner, which has been tried in vain.
		return report.SurveyRemedy{Advice: "It goes with its owner, so delete that, or have it keep fewer."}
	}
	return report.SurveyRemedy{Advice: reason.Change()}
}

// remedyOfGoing is what would soon free the quota that o takes. root is o, or the object that it goes with.
func remedyOfGoing(t *trial, o, root *object.Object, isDue bool) report.SurveyRemedy {
	const lessTime = "People have less time to read results and logs."
	switch {
	case t.convention != nil:
		return report.SurveyRemedy{
			Setting: report.ListSetting("convention", t.convention.Name), Risk: riskOfConvention(t.convention),
		}
	case t.kind != nil:
		return report.SurveyRemedy{Setting: report.ListSetting("kinds", t.kind.Name), Risk: riskOfKind(t.kind)}
	case isDue || root.Finish == nil:
		return report.SurveyRemedy{Setting: report.ListSetting("kinds", root.Kind.Name)}
	case o.Kind == kinds.Pod && o != root && o.Finish != nil:
		return report.SurveyRemedy{Setting: "podTTL: 1h", Risk: "The logs go with the Pods, unless there is an archive."}
	case root.Finish.Failed:
		return report.SurveyRemedy{Setting: "failedTTL: 1d", Risk: lessTime}
	}
	return report.SurveyRemedy{Setting: "succeededTTL: 1h", Risk: lessTime}
}
