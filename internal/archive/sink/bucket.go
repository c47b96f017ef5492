package sink

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

type bucket struct {
	client               *s3.Client
	name, prefix, region string
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name)[1:] }

// below is the prefix of the keys in a folder. It is empty for the top of the bucket.
func (b *bucket) below(folder string) string { return strings.TrimPrefix(b.key(folder)+"/", "/") }

func (b *bucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout(content))
	defer cancel()
	// With Content-MD5, which every S3-compatible store knows, the store refuses a file that was damaged on the way.
	sum := md5.New()
	if _, err := io.Copy(sum, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return err
	}
	contentType := map[string]string{".json": "application/json"}[path.Ext(name)]
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: new(b.key(name)), Body: content, ContentLength: new(content.Size()),
		ContentMD5:  new(base64.StdEncoding.EncodeToString(sum.Sum(nil))),
		ContentType: new(cmp.Or(contentType, "text/plain; charset=utf-8")),
	})
	return nameRegion(err, b.region)
}

func (b *bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.key(name))})
	if errors.As(err, new(*types.NoSuchKey)) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, b.explain(err, "read", b.key(name))
	}
	return reply.Body, nil
}

// explain says what the credentials may not do, if that is why a read has failed. Credentials that the store does not
// accept at all get other codes.
func (b *bucket) explain(err error, verb, key string) error {
	if reply, isReply := errors.AsType[smithy.APIError](err); isReply && reply.ErrorCode() == "AccessDenied" {
		return fmt.Errorf("%w: these credentials may not %s s3://%s/%s (AccessDenied: %.500q)",
			fs.ErrPermission, verb, b.name, key, reply.ErrorMessage())
	}
	return nameRegion(err, b.region)
}

// list visits the pages of a folder's list. With a delimiter, the list does not go into the folders below.
func (b *bucket) list(ctx context.Context, prefix, delimiter *string, visit func(*s3.ListObjectsV2Output)) error {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: prefix, Delimiter: delimiter}
	for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages(); {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := pages.NextPage(ctx)
		cancel()
		if err != nil {
			return b.explain(err, "list", *prefix)
		}
		visit(page)
	}
	return nil
}

func (b *bucket) Files(ctx context.Context, folder string) (map[string]int64, error) {
	sizes, prefix := map[string]int64{}, b.below(folder)
	return sizes, b.list(ctx, &prefix, nil, func(page *s3.ListObjectsV2Output) {
		for _, file := range page.Contents {
			sizes[strings.TrimPrefix(aws.ToString(file.Key), prefix)] = aws.ToInt64(file.Size)
		}
	})
}

func (b *bucket) Folders(ctx context.Context, folder string) (names []string, err error) {
	err = b.list(ctx, new(b.below(folder)), new("/"), func(page *s3.ListObjectsV2Output) {
		for _, below := range page.CommonPrefixes {
			names = append(names, path.Base(aws.ToString(below.Prefix)))
		}
	})
	slices.Sort(names)
	return names, err
}

// Walk leaves nothing out, because a page of a thousand files costs no more than a request that skips a few.
func (b *bucket) Walk(ctx context.Context, folder string, visit func(File) bool) error {
	root := b.below(Root)
	return b.list(ctx, new(b.below(folder)), nil, func(page *s3.ListObjectsV2Output) {
		for _, file := range page.Contents {
			visit(File{Name: strings.TrimPrefix(aws.ToString(file.Key), root), WrittenAt: aws.ToTime(file.LastModified)})
		}
	})
}
