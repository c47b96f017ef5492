package archiver

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
)

// compareTimeout bounds the reading of a file that may not need to be written again.
const compareTimeout = time.Minute

// folder is a workload's folder in the archive, for the time of one attempt.
type folder struct {
	sink sink.Sink
	name string
	// earlier holds the sizes of the files of earlier attempts.
	earlier map[string]int64
}

// list learns which files there are below a folder in f, or in all of f if below is empty.
func (f *folder) list(ctx context.Context, below string) error {
	files, err := f.sink.Files(ctx, path.Join(f.name, below))
	if err != nil {
		return fmt.Errorf("%w: %w", errSink, err)
	}
	for name, size := range files {
		f.earlier[path.Join(below, name)] = size
	}
	return nil
}

// has asks the sink about one file.
func (f *folder) has(ctx context.Context, file string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	stored, err := f.sink.Open(ctx, f.name+"/"+file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%w: %w", errSink, err)
	}
	_ = stored.Close()
	return true, nil
}

func (f *folder) had(file string) bool {
	_, found := f.earlier[file]
	return found
}

// lacks reports whether the file of a log has gone, as by a bucket's lifecycle rule.
func (f *folder) lacks(log archive.Log) bool { return log.File != "" && !f.had(log.File) }

// put writes a file unless it has that content already, because a versioned or locked bucket keeps every copy.
func (f *folder) put(ctx context.Context, file string, content *io.SectionReader) error {
	if f.had(file) && f.earlier[file] == content.Size() && f.holds(ctx, file, content) {
		return nil
	}
	if err := f.sink.Put(ctx, f.name+"/"+file, content); err != nil { // guard: failed-write-holds
		return fmt.Errorf("%w: %w", errSink, err)
	}
	return nil
}

// holds is false for a file that cannot be read, which is then written again.
func (f *folder) holds(ctx context.Context, file string, content *io.SectionReader) bool {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	stored, err := f.sink.Open(ctx, f.name+"/"+file)
	if err != nil {
		return false
	}
	defer func() { _ = stored.Close() }()
	there, here := sha256.New(), sha256.New()
	_, storedErr := io.Copy(there, stored)
	_, err = io.Copy(here, io.NewSectionReader(content, 0, content.Size()))
	return storedErr == nil && err == nil && bytes.Equal(there.Sum(nil), here.Sum(nil)) // guard: same-size-is-not-same
}

func putJSON[T archive.Index | archive.PodIndex | map[string]any](
	ctx context.Context, f *folder, file string, document T,
) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return f.put(ctx, file, sink.Bytes(data.Bytes()))
}
