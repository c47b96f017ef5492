package archive

import "context"

// Names lists the archived workloads of one kind in one namespace, without reading any of their files.
func (a *Archive) Names(ctx context.Context, namespace, kind string) ([]string, error) {
	return a.Folders(ctx, join(namespace, kind))
}
