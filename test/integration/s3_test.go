package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"gleaner/test/manual"
	"gleaner/test/s3server"
)

// actUnderSamplePolicy returns credentials that have only the rights of the manual's policy. MinIO has no AWS KMS.
func (env *testEnv) actUnderSamplePolicy(server *s3server.Server) []string {
	var policy struct {
		Version   string
		Statement []map[string]any
	}
	env.must(json.Unmarshal([]byte(manual.Read(env.T, "docs/guides/s3.md").Examples("json")[0]), &policy))
	policy.Statement = slices.DeleteFunc(policy.Statement, func(s map[string]any) bool { return s["Sid"] == "OnlyForKMS" })
	text, err := json.Marshal(policy)
	env.must(err)
	root := server.Client.Options()
	client := sts.New(sts.Options{BaseEndpoint: root.BaseEndpoint, Region: root.Region, Credentials: root.Credentials})
	role, err := client.AssumeRole(env.Context(), &sts.AssumeRoleInput{
		RoleArn: new("arn:minio:iam:::role/gleaner"), RoleSessionName: new("gleaner"), Policy: new(string(text)),
	})
	env.must(err)
	keys := role.Credentials
	return []string{
		"AWS_ACCESS_KEY_ID=" + *keys.AccessKeyId, "AWS_SECRET_ACCESS_KEY=" + *keys.SecretAccessKey,
		"AWS_SESSION_TOKEN=" + *keys.SessionToken,
	}
}

func TestArchiveInAStoreThatTakesOnlyHostNamesAndRewritesAHeader(t *testing.T) {
	env := newTestEnv(t, bare)
	server, err := s3server.Start(t.Context(), env.dir)
	env.must(err)
	t.Cleanup(server.Kill)
	minio, err := url.Parse(*server.Client.Options().BaseEndpoint)
	env.must(err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, s3server.Bucket+".") {
			http.Error(w, "<Error><Code>PathStyleIsRefused</Code></Error>", http.StatusForbidden)
			return
		}
		// This is what Google's front end does.
		r.Header.Set("Accept-Encoding", r.Header.Get("Accept-Encoding")+",gzip(gfe)")
		httputil.NewSingleHostReverseProxy(minio).ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	// The front end is also the HTTP proxy, so that the bucket's host name is never looked up.
	env.extraEnv = slices.Concat(server.Env, env.actUnderSamplePolicy(server), []string{
		"AWS_ENDPOINT_URL=" + strings.Replace(front.URL, "127.0.0.1", s3server.Domain, 1),
		"HTTP_PROXY=" + front.URL, "NO_PROXY=127.0.0.1",
	})
	env.startNode(describeRun)
	env.failedWithPod("train")
	flags := []string{"--archive-addressing=virtual", "--archive=s3://" + s3server.Bucket + "/gleaner"}
	env.launch(append(flags, "--once")...).awaitExit(0)

	read := func(args ...string) string { return env.output(slices.Concat(args, flags, env.scope)...) }
	env.assertContains(read("logs", "job/train"), "train main")
	env.assertContains(read("history"), "train")
	env.assertContains(read("explain", "job/train", "--store", env.dir+"/none.db"), "s3://logs/gleaner/")
	_, stderr, _ := env.command("history", flags[1])
	env.assertContains(stderr, "PathStyleIsRefused")
}
