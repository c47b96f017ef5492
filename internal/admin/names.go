package admin

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
)

// maxNames is more than a shell can show, and bounds the daemon's memory.
const maxNames = 5000

// NameLine is part of the reply to DeletedNames or ArchivedNames.
type NameLine struct {
	ending
	Name string `json:"Name,omitempty"`
}

func (s *Server) deletedNames(_ context.Context, request Request, yield func(NameLine) bool) error {
	versions, err := s.resolve(request.Kinds)
	if err != nil || len(request.Kinds) != 1 {
		return cmp.Or(err, errors.New("a request for names needs one kind"))
	}
	seen := map[string]bool{}
	for d, err := range s.Store.HistoryWithoutManifests(versions[0].Name, time.Time{}) {
		if err != nil {
			return err
		}
		if seen[d.Name] || !strings.HasPrefix(d.Name, request.Name) || !matches(request.Namespaces, d.Namespace) {
			continue
		}
		if seen[d.Name] = true; !yield(NameLine{Name: d.Name}) || len(seen) == maxNames {
			break
		}
	}
	return nil
}

// archivedNames lists one folder below the namespace's, because a team's credentials may reach no further.
func (s *Server) archivedNames(ctx context.Context, request Request, yield func(NameLine) bool) error {
	if s.Archive == nil {
		return errHasNoArchive
	}
	if err := request.checkOneObject(); err != nil {
		return err
	}
	names, err := s.Archive.Names(ctx, request.Namespaces[0], nameInArchive(s.Known, request.Kinds[0]))
	for _, name := range names {
		if strings.HasPrefix(name, request.Name) && !yield(NameLine{Name: name}) {
			break
		}
	}
	return err
}
