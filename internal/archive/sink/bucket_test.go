package sink

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// openBucket returns a bucket on a server on loopback. No setting of the user's can lead it elsewhere.
func openBucket(t *testing.T, serve http.HandlerFunc, env ...string) Sink {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	for _, variable := range append(env,
		"AWS_ENDPOINT_URL="+server.URL, "AWS_ENDPOINT_URL_STS="+server.URL, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
	) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	s, err := URL{bucket: "logs", path: "/gleaner"}.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// sendEachRequest returns the errors of a write, a read and a list.
func sendEachRequest(t *testing.T, s Sink) []error {
	_, readErr := ReadFile(t.Context(), s, "a")
	_, listErr := s.Files(t.Context(), "a")
	return []error{s.Put(t.Context(), "a", Bytes([]byte("text"))), readErr, listErr}
}

func TestAcceptEncodingIsSentButNotSigned(t *testing.T) {
	s := openBucket(t, func(w http.ResponseWriter, r *http.Request) {
		signature, encoding := r.Header.Get("Authorization"), r.Header.Get("Accept-Encoding")
		if signature == "" || strings.Contains(signature, "accept-encoding") || encoding != "identity" {
			t.Errorf("%s accepts %q, and is signed with %q", r.Method, encoding, signature)
		}
		_, _ = io.WriteString(w, "<ListBucketResult/>")
	})
	for _, err := range sendEachRequest(t, s) {
		if err != nil {
			t.Error(err)
		}
	}
}

func TestErrorOfTheWrongRegionNamesTheRightOne(t *testing.T) {
	for _, reply := range []struct {
		status       int
		region, want string
	}{
		{http.StatusMovedPermanently, "eu-west-1", "AWS_REGION=eu-west-1"},
		{http.StatusBadRequest, "eu-west-1", "AWS_REGION=eu-west-1"},
		{http.StatusMovedPermanently, "", "AWS_REGION"},
		{http.StatusBadRequest, "us-east-1", ""},
		{http.StatusForbidden, "", ""},
	} {
		s := openBucket(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", reply.region)
			w.WriteHeader(reply.status)
		})
		for _, err := range sendEachRequest(t, s) {
			if err == nil || !strings.Contains(err.Error(), reply.want) ||
				(reply.want == "" && strings.Contains(err.Error(), "AWS_REGION")) {
				t.Errorf("%+v gives %v", reply, err)
			}
		}
	}
}

func TestSlowDownIsRetriedAsOftenAsTheUserAllows(t *testing.T) {
	for attempts, want := range map[string]int32{"": 3, "1": 1} {
		var requests atomic.Int32
		s := openBucket(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
				_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code></Error>")
			}
		}, "AWS_MAX_ATTEMPTS="+attempts)
		if _, err := ReadFile(t.Context(), s, "a"); requests.Load() != want || (err == nil) != (want == 3) {
			t.Errorf("AWS_MAX_ATTEMPTS=%s gives %d requests and %v", attempts, requests.Load(), err)
		}
	}
}

func TestListsAskOnlyForTheirFolderWithOrWithoutAPrefix(t *testing.T) {
	for _, root := range []string{"", "gleaner/"} {
		var asked []string
		s := openBucket(t, func(w http.ResponseWriter, r *http.Request) {
			asked = append(asked, r.URL.Query().Get("prefix"))
			_, _ = io.WriteString(w, "<ListBucketResult><Contents><Key>"+root+"team/a</Key>"+
				"<LastModified>2030-01-31T09:00:00Z</LastModified></Contents></ListBucketResult>")
		})
		s.(*bucket).prefix = path.Clean("/" + root)
		var got File
		_, err := s.Folders(t.Context(), Root)
		err = errors.Join(err, s.Walk(t.Context(), "team", func(file File) bool {
			got = file
			return true
		}))
		if !slices.Equal(asked, []string{root, root + "team/"}) || got.Name != "team/a" || got.WrittenAt.Year() != 2030 ||
			err != nil {
			t.Errorf("below %q, the lists ask for %q, and give %+v: %v", root, asked, got, err)
		}
	}
}
