package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// partialPrefix starts the name of a file that is being written, or that a crash has left behind.
const partialPrefix = ".partial-"

// folder goes through os.Root, which no name and no symbolic link can leave.
// It opens the root for each call, so that it follows a volume that is mounted again.
type folder string

func newFolder(urlPath string) folder {
	// On Windows, file:///C:/archive has the path /C:/archive.
	if filepath.VolumeName(urlPath[1:]) != "" {
		return folder(urlPath[1:])
	}
	return folder(urlPath)
}

// hanging limits the goroutines that are blocked on a hung volume, such as NFS.
var hanging = semaphore.NewWeighted(64)

type rootFunc func(context.Context, *os.Root) error

// inRoot gives up when ctx ends, although it cannot end a system call. The caller must then not use what do writes to.
func (f folder) inRoot(ctx context.Context, timeout time.Duration, create bool, do rootFunc) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := make(chan error, 1)
	if hanging.Acquire(ctx, 1) == nil {
		go func() {
			defer hanging.Release(1)
			result <- f.openRoot(ctx, create, do)
		}()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the folder %s does not answer: %w", string(f), ctx.Err())
	}
}

func (f folder) openRoot(ctx context.Context, create bool, do rootFunc) error {
	if create {
		if err := os.MkdirAll(string(f), 0o750); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	return errors.Join(do(ctx, root), root.Close())
}

func (f folder) Put(ctx context.Context, name string, content *io.SectionReader) error {
	return f.inRoot(ctx, writeTimeout(content), true, func(ctx context.Context, root *os.Root) error {
		if err := root.MkdirAll(path.Dir(name), 0o750); err != nil {
			return err
		}
		partial := path.Join(path.Dir(name), partialPrefix+rand.Text())
		file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		// A write that was given up must not replace the file of a later attempt.
		err = errors.Join(err, file.Sync(), file.Close(), ctx.Err())
		if err == nil {
			err = root.Rename(partial, name)
		}
		if err != nil {
			_ = root.Remove(partial)
			return err
		}
		return syncParents(root, name)
	})
}

// syncParents makes a new file's name survive a power failure. Windows cannot sync a folder.
func syncParents(root *os.Root, name string) error {
	for name != "." && runtime.GOOS != "windows" {
		name = path.Dir(name)
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.OpenInRoot(string(f), name)
}

func (f folder) Files(ctx context.Context, dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := f.inRoot(ctx, requestTimeout, false, func(_ context.Context, root *os.Root) error {
		return fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), partialPrefix) {
				return unlessMissing(err)
			}
			info, err := entry.Info()
			if err == nil {
				sizes[strings.TrimPrefix(name, dir+"/")] = info.Size()
			}
			return unlessMissing(err)
		})
	})
	if err := unlessMissing(err); err != nil {
		return nil, err
	}
	return sizes, nil
}

func (f folder) Folders(ctx context.Context, dir string) ([]string, error) {
	var names []string
	err := f.inRoot(ctx, requestTimeout, false, func(_ context.Context, root *os.Root) error {
		entries, err := fs.ReadDir(root.FS(), dir)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return unlessMissing(err)
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Walk gives each folder a timeout of its own, so that a large archive is not taken for a hung volume.
func (f folder) Walk(ctx context.Context, dir string, visit func(File) bool) error {
	files, folders, err := f.entries(ctx, dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if !visit(file) {
			return nil
		}
	}
	for _, below := range folders {
		if err := f.Walk(ctx, below, visit); err != nil {
			return err
		}
	}
	return nil
}

// entries returns the files and the folders that are directly in dir.
func (f folder) entries(ctx context.Context, dir string) ([]File, []string, error) {
	var files []File
	var folders []string
	err := f.inRoot(ctx, requestTimeout, false, func(_ context.Context, root *os.Root) error {
		entries, err := fs.ReadDir(root.FS(), dir)
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.IsDir() {
				folders = append(folders, name)
				continue
			}
			info, err := entry.Info()
			if unlessMissing(err) != nil {
				return err
			}
			if err == nil && !strings.HasPrefix(entry.Name(), partialPrefix) {
				files = append(files, File{Name: name, WrittenAt: info.ModTime()})
			}
		}
		return unlessMissing(err)
	})
	if err != nil {
		return nil, nil, err
	}
	return files, folders, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
