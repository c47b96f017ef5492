package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
	"gleaner/store"
)

// locateTimeout keeps a sink that is down from holding up an explanation.
const locateTimeout = 5 * time.Second

// ErrNoArchive says that nothing that the command could ask has an archive.
var ErrNoArchive = errors.New("name the archive with --archive URL, or a release that has one with --release NAMESPACE/NAME")

// NameInArchive returns the name under which a kind is archived. A kind that is not known, because
// it came from a --kind-file, is taken as it was typed.
func NameInArchive(known kinds.Set, typed string) string {
	if found, err := known.Find(typed); err == nil {
		return found[0].Name
	}
	return strings.ToLower(typed)
}

// FromArchive answers Logs and Manifest. from is nil if there is no archive.
func FromArchive(ctx context.Context, from *archive.Archive, known kinds.Set, request Request, yield func(Response) bool) error {
	switch {
	case from == nil:
		return fmt.Errorf("this gleaner has no archive; %w", ErrNoArchive)
	case len(request.Kinds) != 1 || len(request.Namespaces) != 1:
		return fmt.Errorf("a request about %q needs one kind and one namespace", request.Name)
	}
	index, err := from.Find(ctx, archive.Workload{Namespace: request.Namespaces[0], Kind: NameInArchive(known, request.Kinds[0]), Name: request.Name, UID: request.UID})
	if err != nil {
		return err
	}
	for _, note := range index.Notes {
		yield(Response{Warning: note})
	}
	if request.Topic == Logs {
		return from.WriteLogs(ctx, index, request.Filter, pieces(yield), func(warning string) { yield(Response{Warning: warning}) })
	}
	manifest, err := from.Manifest(ctx, index)
	if err == nil {
		yield(Response{Data: manifest})
	}
	return err
}

// pieces sends what is written to it to the command that has asked.
type pieces func(Response) bool

func (yield pieces) Write(data []byte) (int, error) {
	if !yield(Response{Data: bytes.Clone(data)}) {
		return 0, io.ErrClosedPipe
	}
	return len(data), nil
}

// LocateArchive adds to the explanation of an object that is gone where its archive is.
// The archive outlives the history, so it is asked if the history has no entry. from and deleted may be nil.
func LocateArchive(ctx context.Context, from *archive.Archive, kind *kinds.Kind, ref store.Ref, deleted *store.Deletion, e *report.Explanation) {
	switch {
	case e.State != report.Gone && e.State != report.Unknown:
	case deleted != nil:
		e.Archive = deleted.Archive
	case from != nil && kind.Category == kinds.WorkloadCategory:
		ctx, cancel := context.WithTimeout(ctx, locateTimeout)
		defer cancel()
		if index, err := from.Find(ctx, archive.Workload{Namespace: ref.Namespace, Kind: ref.Kind, Name: ref.Name}); err == nil {
			e.Archive = from.URL.Of(index.Folder())
		}
	}
}
