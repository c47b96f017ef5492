package admin

import (
	"context"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file finds the names that a shell offers. A shell has no place for an error, so a failure only finds fewer.

// Finder returns names of the request's one kind. It may leave out those that do not start with the request's Name.
type Finder func(s *Source, ctx context.Context, request Request) []string

// Complete runs the finders at once, so that one which hangs until ctx ends costs nothing of the others' names.
func (s *Source) Complete(ctx context.Context, request Request, finders ...Finder) (names []string) {
	found := make(chan []string, len(finders))
	for _, find := range finders {
		go func() { found <- find(new(*s), ctx, request) }()
	}
	for range finders {
		select {
		case more := <-found:
			names = append(names, more...)
		case <-ctx.Done():
		}
	}
	// A Role can have any name, and completion scripts hand what they are offered to the shell's eval.
	isUnsafe := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._:", r)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, request.Name) || strings.ContainsFunc(name, isUnsafe)
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// InHistory is a Finder. The audit trail is too slow to read at a keystroke, so an archive gives its workloads.
func (s *Source) InHistory(ctx context.Context, request Request) []string {
	if s.Archive.IsSet() {
		return s.InArchive(ctx, request)
	}
	return s.askNames(ctx, DeletedNames, request)
}

// InArchive is a Finder.
func (s *Source) InArchive(ctx context.Context, request Request) []string {
	return s.askNames(ctx, ArchivedNames, request)
}

func (s *Source) askNames(ctx context.Context, topic Topic[NameLine], request Request) (names []string) {
	_ = topic.Ask(ctx, s, request, func(l NameLine) bool {
		names = append(names, l.Name)
		return true
	})
	return names
}

// InCluster is a Finder. It asks only for metadata.
func (s *Source) InCluster(ctx context.Context, request Request) (names []string) {
	versions, _ := s.Known.Find(request.Kinds[0])
	_, client, err := s.Connection.Connect(&object.Reader{})
	if err != nil {
		return nil
	}
	for _, kind := range versions {
		query := cluster.Query{Kind: kind}
		if len(request.Namespaces) == 1 {
			query.Namespace = request.Namespaces[0]
		}
		if client.ListMetadata(ctx, query, func(o metav1.Object) { names = append(names, o.GetName()) }) == nil {
			break
		}
	}
	return names
}

// Namespaces is a Finder. It lists those of an archive or of the cluster, or else gives that of the kubeconfig's
// context, for a user who may not list them.
func (s *Source) Namespaces(ctx context.Context, _ Request) (names []string) {
	if !s.Archive.IsSet() {
		names = s.InCluster(ctx, Request{Kinds: []string{kinds.Namespace.Name}})
	} else if from, err := s.openArchive(ctx); err == nil {
		names, _ = from.Folders(ctx, sink.Root)
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "_") })
	}
	if own, err := s.Connection.Namespace(); err == nil && len(names) == 0 {
		names = []string{own}
	}
	return names
}
