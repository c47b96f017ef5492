package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"gleaner/test/s3server"
)

// watchedSink is a proxy that notes when the bucket has confirmed each log. An object's own time is set before
// the object is stored, and polling would load the bucket most just when it is slow.
type watchedSink struct {
	server *s3server.Server
	// env leads gleaner to the proxy.
	env  []string
	stop func()
	// confirmed maps a log's key to the time of its last write.
	confirmed sync.Map
}

func watchSink(server *s3server.Server) (*watchedSink, error) {
	target, err := url.Parse(*server.Client.Options().BaseEndpoint)
	if err != nil {
		return nil, err
	}
	s, proxy := &watchedSink{server: server}, httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 2 * concurrency}
	// A gleaner that is killed leaves requests behind, whose errors would end up among the figures.
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error {
		key := strings.TrimPrefix(response.Request.URL.Path, "/"+s3server.Bucket+"/")
		if response.Request.Method == http.MethodPut && response.StatusCode == http.StatusOK &&
			strings.HasSuffix(key, ".log") {
			s.confirmed.Store(key, time.Now())
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	s.env, s.stop = slices.Concat(server.Env, []string{"AWS_ENDPOINT_URL=" + front.URL}), front.Close
	return s, nil
}

// storedAt fails unless the bucket holds the whole log.
func (s *watchedSink) storedAt(ctx context.Context, key string, size int64) (time.Time, error) {
	at, found := s.confirmed.Load(key)
	if !found {
		return time.Time{}, errors.New("it was never written")
	}
	stored, err := s.server.Client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new(s3server.Bucket), Key: &key})
	if err == nil && *stored.ContentLength != size {
		err = fmt.Errorf("it has %d of %d bytes", *stored.ContentLength, size)
	}
	return at.(time.Time), err
}
