// Package sink reads and writes the files of an archive, in a folder or an S3 bucket, without knowing what they hold.
package sink

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"
)

// Sink is safe for concurrent use. Names have slashes, and are relative to the sink's URL. The error of a read
// that is not allowed wraps fs.ErrPermission.
type Sink interface {
	// Put writes a file durably. A reader sees the whole file, or what was there before.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// Open returns an error that wraps fs.ErrNotExist if there is no such file.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Files returns the size of every file below a folder, by its relative name. A folder that does not exist is empty.
	Files(ctx context.Context, folder string) (map[string]int64, error)
	// Folders returns the sorted names of the folders directly below a folder.
	// It fails if the bucket, or the sink's own folder, does not exist.
	Folders(ctx context.Context, folder string) ([]string, error)
	// Walk visits the files below a folder one at a time, in no fixed order, and fails as Folders does. It has no limit
	// on its whole time. If visit returns false, Walk may leave out the rest of that file's folder and all below it.
	Walk(ctx context.Context, folder string, visit func(File) (needsRest bool)) error
}

// Root is the name of the sink's own folder, for Folders.
const Root = "."

// File is what a list tells of a file.
type File struct {
	// Name is relative to the sink's URL.
	Name string
	// WrittenAt is by the sink's clock. It is zero if the sink does not give it.
	WrittenAt time.Time
}

// A request may take requestTimeout, and a write a second more for each minBytesPerSecond.
const (
	requestTimeout    = 30 * time.Second
	minBytesPerSecond = 64 << 10
)

func writeTimeout(content *io.SectionReader) time.Duration {
	return requestTimeout + time.Duration(content.Size()/minBytesPerSecond)*time.Second
}

// URL is the value of --archive. Its zero value stands for no archive.
type URL struct {
	// bucket is empty for a folder.
	bucket string
	// path starts with a slash.
	path       string
	addressing string
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9._]*$`)

// ParseURL reads file:///FOLDER or s3://BUCKET/PREFIX.
func ParseURL(text string) (URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || (parsed.Scheme != "file" && parsed.Scheme != "s3"):
		return URL{}, errors.New("give file:///FOLDER or s3://BUCKET/PREFIX")
	case parsed.User != nil || parsed.Port() != "":
		return URL{}, errors.New("give credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"and the server in AWS_ENDPOINT_URL; the URL is only s3://BUCKET/PREFIX")
	case strings.ContainsAny(text, "?#"):
		return URL{}, errors.New("the URL takes no options; write ? as %3F and # as %23 if they are part of a name")
	case parsed.Scheme == "file" && (parsed.Host != "" || !strings.HasPrefix(parsed.Path, "/")):
		return URL{}, errors.New("the folder must be absolute, so write three slashes, as in file:///var/archive")
	case parsed.Scheme == "s3" && !bucketName.MatchString(parsed.Host):
		return URL{}, errors.New("name a bucket, as in s3://logs/gleaner")
	}
	return URL{bucket: parsed.Host, path: path.Clean("/" + parsed.Path)}, nil
}

// IsSet reports whether u names an archive.
func (u URL) IsSet() bool { return u.path != "" }

// WithAddressing takes the value of --archive-addressing: auto, path or virtual.
func (u URL) WithAddressing(style string) URL {
	u.addressing = style
	return u
}

// Of returns the URL of a name in the sink, for people to read.
func (u URL) Of(name string) string {
	if u.bucket == "" {
		return "file://" + path.Join(u.path, name)
	}
	return "s3://" + u.bucket + path.Join(u.path, name)
}

func (u URL) String() string { return u.Of("") }

// Open sends no request, so it succeeds even if the sink is down.
func (u URL) Open(ctx context.Context) (Sink, error) {
	if u.bucket == "" {
		return newFolder(u.path), nil
	}
	client, err := newClient(ctx, u.addressing)
	if err != nil {
		return nil, err
	}
	return &bucket{client: client, name: u.bucket, prefix: u.path, region: client.Options().Region}, nil
}

// Bytes returns data in the form that Put takes.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// ReadFile returns the whole of a file.
func ReadFile(ctx context.Context, s Sink, name string) ([]byte, error) {
	file, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}
