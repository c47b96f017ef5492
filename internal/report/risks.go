package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gleaner/internal/object"
)

// Risks is what the reviewer of a new configuration must see first. Programs rely on its JSON field names.
type Risks struct {
	Rules []RuleRisk `json:"rules,omitempty"`
	// Claims are those that would newly go, whoever deletes them.
	Claims []ClaimRisk `json:"claims,omitempty"`
	// ClaimsUnknown is whether a missing permission may hide some of them.
	ClaimsUnknown bool            `json:"claimsUnknown,omitempty"`
	Settings      []SettingChange `json:"settings,omitempty"`
	// Followers counts the objects besides the items that would newly go or go earlier, after a parent or an owner.
	Followers int `json:"followers,omitempty"`
	// NoLongerKept counts the unfinished workloads that a rule keeps only in the old configuration.
	NoLongerKept int `json:"noLongerKept,omitempty"`
}

// RuleProblem says why a rule does less than its author may think.
type RuleProblem string

// The problems.
const (
	Removed        RuleProblem = "removed"
	Hidden         RuleProblem = "hidden"
	MatchesNothing RuleProblem = "matches-nothing"
	NoLongerKeeps  RuleProblem = "no-longer-keeps"
	LosesObjects   RuleProblem = "loses-objects"
)

// RuleRisk is a rule that matches nothing, or no longer applies to some objects.
type RuleRisk struct {
	Name string `json:"name"`
	// Keep is whether it is a keep rule in either configuration.
	Keep     bool        `json:"keep"`
	Problem  RuleProblem `json:"problem"`
	HiddenBy string      `json:"hiddenBy,omitempty"`
	// Before and After count the objects that follow the rule, and Lost those that do so only before.
	Before int `json:"before"`
	After  int `json:"after"`
	Lost   int `json:"lost"`
}

func (r RuleRisk) describe() string {
	switch r.Problem {
	case Removed:
		return "was removed"
	case Hidden:
		return "is hidden by " + r.HiddenBy
	case MatchesNothing:
		return "matches nothing"
	case NoLongerKeeps:
		return "no longer keeps"
	default:
		return fmt.Sprintf("no longer applies to %d of its objects", r.Lost)
	}
}

// ClaimRisk is a claim that would newly go.
type ClaimRisk struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	GiB       float64 `json:"gib"`
	// Follows is KIND/NAME, and is left out if the claim goes by its own verdict.
	Follows string `json:"follows,omitempty"`
}

// NewClaimRisk describes a claim. follows may be nil.
func NewClaimRisk(claim, follows *object.Object) ClaimRisk {
	risk := ClaimRisk{Namespace: claim.Namespace, Name: claim.Name, GiB: float64(claim.Storage()) / (1 << 30)}
	if follows != nil {
		risk.Follows = follows.Ref()
	}
	return risk
}

// CompareClaims puts the largest claims first, so that a list that is cut short keeps them.
func CompareClaims(a, b ClaimRisk) int {
	return cmp.Or(cmp.Compare(b.GiB, a.GiB), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// SettingChange is a setting with another value. Rule is left out at the top level.
type SettingChange struct {
	Key    string `json:"key"`
	Rule   string `json:"rule,omitempty"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// writeMarkdown writes a section for each kind of risk that there is, and reports whether there was any.
func (r Risks) writeMarkdown(w *bufio.Writer, maxRows int) (wrote bool) {
	section := func(title string, header []string, rows [][]string) {
		if len(rows) > 0 {
			_, _ = fmt.Fprintf(w, "### %s\n", title)
			markdownTable(w, header, rows, maxRows)
			_ = w.WriteByte('\n')
		}
	}
	var rules, claims, settings [][]string
	for _, rule := range r.Rules {
		rules = append(rules, []string{
			rule.Name, either(rule.Keep, "yes", "no"), rule.describe(), strconv.Itoa(rule.Before), strconv.Itoa(rule.After),
		})
	}
	var total float64
	for _, claim := range r.Claims {
		total += claim.GiB
		claims = append(claims, []string{claim.Namespace, claim.Name, formatGiB(claim.GiB), cmp.Or(claim.Follows, "-")})
	}
	for _, s := range r.Settings {
		settings = append(settings, []string{s.Key + either(s.Rule != "", " of the rule "+s.Rule, ""), s.Before, s.After})
	}
	section("Rules that match nothing or no longer apply",
		[]string{"Rule", "Keep rule", "Problem", "Objects before", "Objects after"}, rules)
	section(fmt.Sprintf("Claims that would newly go: %d, with %s GiB", len(claims), formatGiB(total)),
		[]string{"Namespace", "Claim", "GiB", "Follows"}, claims)
	if r.ClaimsUnknown {
		_, _ = w.WriteString("**Claims may go unseen**, because this user may not list claims or Pods.\n\n")
	}
	section("Safety settings that change", []string{"Setting", "Before", "After"}, settings)
	return r.ClaimsUnknown || len(slices.Concat(rules, claims, settings)) > 0
}

// formatGiB does not let a small claim look empty.
func formatGiB(size float64) string {
	if size > 0 && size < 0.1 {
		return strconv.FormatFloat(size, 'g', 1, 64)
	}
	return strconv.FormatFloat(size, 'f', 1, 64)
}
