// Package survey serves gleaner survey. It lists the cluster once, and has the real policy judge those objects under
// each setting that could be turned on.
package survey

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

// gcPercent is lower than Go's default. With every kind turned on an object holds more facts than it does for plan,
// and collecting earlier makes up for that.
const gcPercent = 20

// settingsError is a mistake in what the survey was asked for.
type settingsError struct{ error }

// IsOfTheCommandLine reports whether an error of Run lies in the namespaces that it was given.
func IsOfTheCommandLine(err error) bool { return errors.As(err, new(settingsError)) }

// surveyor gathers a survey, one namespace at a time.
type surveyor struct {
	*inventory
	// now is by the API server's clock.
	now      time.Time
	removals removals
	full     []report.SurveyQuota
}

// Run surveys the given namespaces or, if none is given, all but Kubernetes' own.
func Run(ctx context.Context, client *cluster.Client, namespaces []string, progress *Progress) (*report.Survey, error) {
	defer progress.end()
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	found, err := takeInventory(ctx, client, namespaces, progress)
	if err != nil {
		return nil, err
	}
	s := &surveyor{inventory: found, now: client.Clock.Now(), removals: removals{}}
	covered := slices.DeleteFunc(slices.Sorted(s.facts.Namespaces()), func(name string) bool {
		return !s.base.policy.CoversNamespace(name)
	})
	progress.stage("Trying each kind and convention on %d objects", s.count)
	for i, name := range covered {
		progress.step("Trying each kind and convention: %d of %d namespaces are done", i, len(covered))
		if err := s.surveyNamespace(ctx, name); err != nil {
			return nil, err
		}
	}
	result := &report.Survey{
		At: s.now.UTC().Truncate(time.Second), Namespaces: namespaces, Unread: s.unread, Untried: s.untried(),
		Removals: s.removals.rows(s.inventory), Quotas: s.full,
	}
	s.piles.addTo(result)
	result.Sort()
	return result, nil
}

// namespaceSurvey holds what is known about one namespace. It is dropped before the next one, to bound the memory.
type namespaceSurvey struct {
	*surveyor
	name string
	// counted holds the objects that some trial removes, so that no later row or pile counts them again.
	counted map[*object.Object]bool
	// charges is nil if the namespace has no quota.
	charges charges
}

func (s *surveyor) surveyNamespace(ctx context.Context, name string) error {
	n := &namespaceSurvey{surveyor: s, name: name, counted: map[*object.Object]bool{}}
	if len(s.quotas[name]) > 0 {
		n.charges = charges{}
	}
	var staying []kept
	err := n.try(ctx, s.base, func(k kept) {
		if n.mayBeClutter(k) {
			staying = append(staying, k)
		}
	})
	if err != nil {
		return err
	}
	for _, t := range s.trials {
		if !n.canMatter(t) {
			continue
		}
		if err := n.try(ctx, t, func(kept) {}); err != nil {
			return err
		}
	}
	for _, k := range staying {
		if !n.counted[k.object] {
			n.pileUp(k)
		}
	}
	n.pileUpUnmountedClaims()
	s.full = append(s.full, n.charges.fullOf(s.quotas[name])...)
	return nil
}
