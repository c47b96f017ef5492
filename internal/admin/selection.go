package admin

import (
	"context"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/report"
)

// Selection is what gleaner history asks for. The command applies all but the Request, whatever the source.
type Selection struct {
	Request
	// Until is zero for no end.
	Until time.Time
	// Rules is empty, and Selector nil, for all.
	Rules    []string
	Selector labels.Selector
}

// Select sends the selected deletions, oldest first. By the time that it returns, it has set coverage and totals.
func (s *Source) Select(ctx context.Context, selection Selection, coverage *report.Coverage,
	totals *report.HistoryTotals, send func(report.Item)) error {
	var second oneSecond
	err := s.Deletions(ctx, selection.Request, selection.Until, coverage, func(item report.Item, isAsked bool) {
		if !item.DeletedAt.Equal(second.at) {
			second.addClaimsTo(totals)
			second = oneSecond{at: item.DeletedAt, listed: map[listedRef]bool{}}
		}
		switch selector := selection.Selector; {
		case !isAsked || !matches(selection.Rules, item.Rule):
		case selector != nil && item.Labels == nil:
			totals.UnknownLabels++
		case selector == nil || selector.Matches(*item.Labels):
			totals.Add(item)
			send(item)
			second.listed[listedRef{item.Namespace, item.FlagKind + "/" + item.Name}] = true
			return
		}
		if isOwnedClaim(item.FlagKind, item.Reason) {
			second.unlistedClaims = append(second.unlistedClaims, item)
		}
	})
	second.addClaimsTo(totals)
	return err
}

// oneSecond holds the entries of one second. A claim has the time of its owner's DELETE, but can come before its owner.
type oneSecond struct {
	at             time.Time
	listed         map[listedRef]bool
	unlistedClaims []report.Item
}

// listedRef is a namespace, and KIND/NAME.
type listedRef struct{ namespace, ref string }

// wentWith finds the owner in a message, which is the only place where an entry names it.
var wentWith = regexp.MustCompile(`^It went with (\S+?)(?:, which owned it)?\.(?: |$)`)

// addClaimsTo counts the storage that went with a listed object, and is not listed itself.
func (s oneSecond) addClaimsTo(totals *report.HistoryTotals) {
	for _, claim := range s.unlistedClaims {
		owner := wentWith.FindStringSubmatch(claim.Message)
		if owner != nil && s.listed[listedRef{claim.Namespace, owner[1]}] {
			totals.AddStorage(claim)
		}
	}
}
