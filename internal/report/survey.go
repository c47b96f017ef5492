package report

import (
	"cmp"
	"io"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Survey is what gleaner survey has found. Programs rely on its JSON field names.
type Survey struct {
	// At is by the API server's clock.
	At time.Time `json:"at"`
	// Namespaces is left out for all.
	Namespaces []string `json:"namespaces,omitempty"`
	// Removals has a row for each kind and convention that was tried. An object counts in only one.
	Removals []SurveyRemoval `json:"removals"`
	// These three each hold all the clutter that none of Removals reaches.
	ByReason    []SurveyPile   `json:"byReason"`
	ByNamespace []SurveyGroup  `json:"byNamespace"`
	ByCreator   []SurveyGroup  `json:"byCreator"`
	Quotas      []SurveyQuota  `json:"quotas"`
	Unread      []SurveyUnread `json:"unread"`
	// Untried are the kinds whose parents or users are among Unread.
	Untried []string `json:"untried"`
}

// SurveySize measures some objects. Pods and Claims count those objects themselves, and what they own.
type SurveySize struct {
	Objects int    `json:"objects"`
	Pods    int    `json:"pods"`
	Claims  Claims `json:"claims"`
	// Oldest is when a workload finished, when a terminating object was deleted, or else when the object was created.
	Oldest time.Time `json:"oldest,omitzero"`
}

// AddContents counts an object if it is a Pod or a claim.
func (s *SurveySize) AddContents(o *object.Object) {
	switch o.Kind {
	case kinds.Pod:
		s.Pods++
	case kinds.PVC:
		s.Claims.add(o.Storage())
	}
}

// Merge adds other to s.
func (s *SurveySize) Merge(other SurveySize) {
	s.Objects, s.Pods = s.Objects+other.Objects, s.Pods+other.Pods
	s.Claims.Count, s.Claims.GiB = s.Claims.Count+other.Claims.Count, s.Claims.GiB+other.Claims.GiB
	if s.Oldest.IsZero() || (!other.Oldest.IsZero() && other.Oldest.Before(s.Oldest)) {
		s.Oldest = other.Oldest
	}
}

// compare puts the larger first. A GiB weighs as much as an object, so that a few large claims are not crowded out.
func (s SurveySize) compare(other SurveySize) int {
	weight := func(s SurveySize) float64 { return float64(max(s.Objects, s.Pods)) + s.Claims.GiB }
	return cmp.Compare(weight(other), weight(s))
}

// SurveyRemoval is what one kind or one convention would remove.
type SurveyRemoval struct {
	Kind       string `json:"kind,omitempty"`
	Convention string `json:"convention,omitempty"`
	// Kinds are those of the counted objects. With are the risky kinds that a convention needs in order to remove them.
	Kinds []string `json:"kinds,omitempty"`
	With  []string `json:"with,omitempty"`
	SurveySize
	// Due counts the Objects whose time has come. The others wait for a TTL, a grace period or a parent.
	Due int `json:"due"`
	// Running counts the Pods and other workloads that would go although they have not ended.
	Running int `json:"running"`
	// Risk is empty unless data or running work could go.
	Risk string `json:"risk,omitempty"`
}

// Add counts an object that gleaner would delete.
func (r *SurveyRemoval) Add(kind string, since time.Time, isDue bool) {
	r.Merge(SurveySize{Objects: 1, Oldest: seconds(since)})
	if isDue {
		r.Due++
	}
	if !slices.Contains(r.Kinds, kind) {
		r.Kinds = append(r.Kinds, kind)
	}
}

// SurveyRemedy has a Setting, as KEY: VALUE of the chart's values, or else Advice.
type SurveyRemedy struct {
	Setting string `json:"setting,omitempty"`
	Risk    string `json:"risk,omitempty"`
	// Also is a second setting, without which the first would not reach the objects.
	Also     string `json:"also,omitempty"`
	AlsoRisk string `json:"alsoRisk,omitempty"`
	Advice   string `json:"advice,omitempty"`
}

func (r SurveyRemedy) second() SurveyRemedy { return SurveyRemedy{Setting: r.Also, Risk: r.AlsoRisk} }

// SurveyPile is the objects of one kind that stay for one reason.
type SurveyPile struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
	SurveySize
	SurveyRemedy
}

// SurveyGroup is what stays in one namespace, or of one creator.
type SurveyGroup struct {
	Name string `json:"name"`
	SurveySize
	SurveyRemedy
	// Reaches counts the objects that the setting is for. No other setting is for more.
	Reaches int `json:"reaches"`
}

// SurveyQuota is one limit of a ResourceQuota.
type SurveyQuota struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Resource  string `json:"resource"`
	Hard      int64  `json:"hard"`
	Used      int64  `json:"used"`
	Leftovers int64  `json:"leftovers"`
	SurveyRemedy
	Reaches int `json:"reaches"`
}

// SurveyUnread is a resource that the survey went on without.
type SurveyUnread struct {
	Resource string `json:"resource"`
	Why      string `json:"why"`
}

// Sort puts the largest piles and the fullest quotas first.
func (s *Survey) Sort() {
	slices.SortFunc(s.ByReason, func(a, b SurveyPile) int {
		return cmp.Or(a.compare(b.SurveySize), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Also, b.Also))
	})
	for _, groups := range [][]SurveyGroup{s.ByNamespace, s.ByCreator} {
		slices.SortFunc(groups, func(a, b SurveyGroup) int {
			return cmp.Or(a.compare(b.SurveySize), cmp.Compare(a.Name, b.Name))
		})
	}
	share := func(q SurveyQuota) float64 { return float64(q.Leftovers) / float64(max(q.Hard, 1)) }
	slices.SortFunc(s.Quotas, func(a, b SurveyQuota) int {
		return cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Resource, b.Resource))
	})
	slices.SortFunc(s.Unread, func(a, b SurveyUnread) int { return cmp.Compare(a.Resource, b.Resource) })
}

// Write prints the survey as table, wide, values, json or yaml.
func (s Survey) Write(out io.Writer, format string) error {
	switch format {
	case "table", "wide":
		return s.writeTables(out, format == "wide")
	case "values":
		return s.writeValues(out)
	}
	// A program should find an empty list, and not null.
	s.Removals, s.ByReason, s.Quotas = neverNull(s.Removals), neverNull(s.ByReason), neverNull(s.Quotas)
	s.ByNamespace, s.ByCreator = neverNull(s.ByNamespace), neverNull(s.ByCreator)
	s.Unread, s.Untried = neverNull(s.Unread), neverNull(s.Untried)
	return encode(out, s, format)
}

func neverNull[T any](items []T) []T { return append([]T{}, items...) }
