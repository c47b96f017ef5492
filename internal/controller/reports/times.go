package reports

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// maxRules bounds the report, however many rules reach a namespace.
const maxRules = 8

// times is the part of the policy that applies in one namespace. It has no rule's name, because that can be another
// team's.
type times struct {
	// notes hold for the whole namespace.
	notes []string
	// groups are in the order of the rules, so the first that fits an object applies.
	groups []group
}

type group struct {
	title string
	lines []line
}

type line struct{ label, value string }

// wording says how to show a time of policy.Settings, and to which kinds it can apply.
type wording struct {
	label, suffix string
	appliesTo     func(*kinds.Kind) bool
}

func is(wanted ...*kinds.Kind) func(*kinds.Kind) bool {
	return func(k *kinds.Kind) bool { return slices.Contains(wanted, k) }
}

func anyKind(*kinds.Kind) bool { return true }

var isWorkload = (*kinds.Kind).IsWorkload

func canBeOrphan(k *kinds.Kind) bool {
	return k.ServesWorkloads() || k == kinds.EndpointSlice || k == kinds.Pod
}

// wordings holds each time by its key in the values, or else by its field. Any other is shown under that name.
var wordings = map[string]wording{
	"succeededTTL":      {"A workload that succeeded", "after it finished", isWorkload},
	"failedTTL":         {"A workload that failed", "after it finished", isWorkload},
	"orphanGrace":       {"What a workload left behind", "after the workload is gone", canBeOrphan},
	"maxTTL":            {"The longest time you can set", "", isWorkload},
	"notice":            {"The notice that you get", "", (*kinds.Kind).GetsNotice},
	"missingServiceTTL": {"An Indexed Job with no Service", "after that is noticed", is(kinds.Job)},
	"evictedPodTTL":     {"An evicted Pod", "after it ended", is(kinds.Pod)},
	"stuckTTL":          {"A Pod or Job that cannot start", "after that is noticed", is(kinds.Pod, kinds.Job)},
	"podTTL":            {"A finished Pod", "after its workload finished", isWorkload},
	"sidecarTTL":        {"A Job with only a sidecar left", "after its work ended", is(kinds.Job)},
	"supersededTTL":     {"A CronJob's failed Job", "after a later run succeeded", is(kinds.Job)},
	"MaxAge":            {"Any of these, even running", "after its start", anyKind},
}

// eachTime visits the times of s, so that a new setting cannot be left out of the report.
func eachTime(s *policy.Settings, visit func(key string, value time.Duration)) {
	for field, value := range reflect.ValueOf(*s).Fields() {
		if field.Type == reflect.TypeFor[time.Duration]() {
			key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			visit(cmp.Or(key, field.Name), time.Duration(value.Int()))
		}
	}
}

func timesIn(p *policy.Policy, selector labels.Selector, namespace *object.Object) (t times) {
	marks := namespace.Marks()
	switch {
	case marks.Keep:
		return times{notes: []string{"Everything stays, because this namespace is marked " + object.KeepMark + "."}}
	case marks.Bad != "":
		return times{notes: []string{"Everything stays, because this namespace has " + shown(marks.Bad) + "."}}
	}
	if selector != nil && !selector.Empty() {
		t.notes = append(t.notes, "gleaner deletes only objects whose labels match "+shown(selector.String())+".")
	}
	// rest holds the kinds of which some objects can still reach a later rule.
	rest := p.Kinds
	for i, rule := range p.Named {
		covered := rest.Where(func(k *kinds.Kind) bool {
			// The only Namespace that matters is this one, so it is known whether the rule picks it.
			return (rule.Kinds == nil || rule.Kinds.Has(k)) && (k != kinds.Namespace || namespace.Matches.Has(i))
		})
		if !namespace.AsNamespace().CoveredBy.Has(i) || len(covered) == 0 {
			continue
		}
		if len(t.groups) == maxRules {
			t.notes = append(t.notes, "More rules apply here than are shown. Ask your operators for the others.")
			return t
		}
		title := kindNames(covered) + describe("labels", rule.Selector) + describe("annotations", rule.Annotations)
		rest = rest.Where(func(k *kinds.Kind) bool {
			return !covered.Has(k) || (rule.PicksObjects() && k != kinds.Namespace)
		})
		t.groups = append(t.groups, group{title, linesOf(&rule.Settings, covered, marks)})
	}
	if len(rest) > 0 {
		t.groups = append(t.groups, group{kindNames(rest), linesOf(&p.Settings, rest, marks)})
	}
	return t
}

// describe is empty if there is no selector.
func describe(what string, selector labels.Selector) string {
	if selector == nil {
		return ""
	}
	return " with the " + what + " " + shown(selector.String())
}

func kindNames(set kinds.Set) string {
	var names []string
	for _, versions := range set.ByResource() {
		names = append(names, kubectlKind(versions[0]))
	}
	return shown(strings.Join(names, ", "))
}

func linesOf(s *policy.Settings, covered kinds.Set, marks object.Marks) (lines []line) {
	if s.Keep {
		return []line{{"Any of these", "stays"}}
	}
	eachTime(s, func(key string, value time.Duration) {
		w, isKnown := wordings[key]
		if !isKnown {
			w = wording{label: key, appliesTo: anyKind}
		}
		switch {
		case !slices.ContainsFunc(covered, w.appliesTo):
		case key == "succeededTTL":
			lines = append(lines, w.withMark(value, s.MaxTTL, marks.SucceededTTL, object.SucceededTTLMark))
		case key == "failedTTL":
			lines = append(lines, w.withMark(value, s.MaxTTL, marks.FailedTTL, object.FailedTTLMark))
		case key == "maxTTL":
			lines = w.appendCeiling(lines, s)
		case value != duration.Never && (value > 0 || key != "notice"):
			lines = append(lines, w.line(value))
		}
	})
	if slices.ContainsFunc(covered, isWorkload) {
		lines = appendCount(lines, "Of the runs of one pipeline", "%s stay past those times", s.KeepLast)
		lines = appendCount(lines, "Of the runs of one pipeline", "any older than %s go early", s.KeepAtMost)
	}
	if len(lines) == 0 {
		return []line{{"Any of these", "stays, unless it has " + object.ExpiresMark + " or " + object.MaxAgeMark}}
	}
	return lines
}

func (w wording) line(value time.Duration) line {
	if value == duration.Never {
		return line{w.label, "stays"}
	}
	return line{w.label, strings.TrimSpace(duration.Format(value) + " " + w.suffix)}
}

// withMark puts the Namespace's TTL in place of the operators', within the ceiling that the policy applies.
func (w wording) withMark(usual, maxTTL time.Duration, mark object.TTL, key string) line {
	granted := min(mark.Value, max(maxTTL, usual))
	switch l := w.line(granted); {
	case mark.Problem != "":
		return line{w.label, "stays, because this namespace's " + shown(mark.Problem)}
	case !mark.Set:
		return w.line(usual)
	case granted < mark.Value:
		return line{l.label, l.value + ", the most that " + key + " can get"}
	default:
		return line{l.label, l.value + ", by this namespace's " + key}
	}
}

// appendCeiling gives what the policy grants, which is never less than the usual time.
func (w wording) appendCeiling(lines []line, s *policy.Settings) []line {
	succeeded, failed := max(s.MaxTTL, s.SucceededTTL), max(s.MaxTTL, s.FailedTTL)
	format := func(d time.Duration) string {
		if d == duration.Never {
			return "any time"
		}
		return duration.Format(d)
	}
	switch {
	case succeeded != failed:
		return append(lines, line{w.label, format(succeeded) + " if it succeeded, and " + format(failed) + " if it failed"})
	case succeeded != duration.Never:
		return append(lines, w.line(succeeded))
	}
	return lines
}

func appendCount(lines []line, label, format string, n policy.PerOutcome) []line {
	var parts []string
	if n.Succeeded > 0 {
		parts = append(parts, fmt.Sprintf("the last %d that succeeded", n.Succeeded))
	}
	if n.Failed > 0 {
		parts = append(parts, fmt.Sprintf("the last %d that failed", n.Failed))
	}
	if parts == nil {
		return lines
	}
	return append(lines, line{label, fmt.Sprintf(format, strings.Join(parts, " and "))})
}
