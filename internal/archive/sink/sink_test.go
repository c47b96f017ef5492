package sink

import (
	"strings"
	"testing"
)

func TestURLsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"S3://logs/a/b/": "s3://logs/a/b", "s3://logs": "s3://logs/", "FILE:///var//my%20archive/": "file:///var/my archive",
		"file://archive": "three slashes", "/var/archive": "file:///FOLDER", "": "file:///FOLDER",
		"s3:///logs":           "name a bucket",
		"s3://key:secret@logs": "AWS_ACCESS_KEY_ID", "s3://minio:9000/logs": "AWS_ENDPOINT_URL",
		"s3://logs?region=x": "no options",
	} {
		url, err := ParseURL(typed)
		if (err == nil && url.String() != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %v and %v; want %q", typed, url, err, want)
		}
	}
}
