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
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	f "gleaner/test/fixture"
	"gleaner/test/manual"
	"gleaner/test/process"
	"gleaner/test/s3server"
)

// actUnderSamplePolicy returns credentials that have only the rights of the manual's policy for gleaner.
func (env *testEnv) actUnderSamplePolicy(server *s3server.Server) []string {
	return env.actUnder(server, manual.Read(env.T, "docs/guides/s3.md").Examples("json")[0])
}

// actUnder returns credentials that have only the rights of a policy. MinIO has no AWS KMS, and follows a bucket's own
// policy only for anonymous requests, so the policy is attached to the credentials.
func (env *testEnv) actUnder(server *s3server.Server, document string) []string {
	var policy struct {
		Version   string
		Statement []map[string]any
	}
	env.must(json.Unmarshal([]byte(document), &policy))
	policy.Statement = slices.DeleteFunc(policy.Statement, func(s map[string]any) bool { return s["Sid"] == "OnlyForKMS" })
	for _, statement := range policy.Statement {
		delete(statement, "Principal")
	}
	text, err := json.Marshal(policy)
	env.must(err)
	root := server.Client.Options()
	client := sts.New(sts.Options{BaseEndpoint: root.BaseEndpoint, Region: root.Region, Credentials: root.Credentials})
	var role *sts.AssumeRoleOutput
	// MinIO serves buckets before it has loaded its users.
	env.must(process.Await(env.Context(), time.Minute, func() (err error) {
		role, err = client.AssumeRole(env.Context(), &sts.AssumeRoleInput{
			RoleArn: new("arn:minio:iam:::role/gleaner"), RoleSessionName: new("gleaner"), Policy: new(string(text)),
		})
		return err
	}))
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

func TestTeamReadsItsOwnPrefixAndNoOther(t *testing.T) {
	env := newTestEnv(t, bare)
	server, err := s3server.Start(t.Context(), env.dir)
	env.must(err)
	t.Cleanup(server.Kill)
	policy := manual.Read(t, "docs/guides/s3.md").Examples("json")[1]
	_, err = server.Client.PutBucketPolicy(t.Context(),
		&s3.PutBucketPolicyInput{Bucket: new(s3server.Bucket), Policy: &policy})
	env.must(err)

	// The other team's name starts with this one's.
	own, other, archive := "team-a", "team-ab", "--archive=s3://"+s3server.Bucket+"/gleaner"
	env.startNode(describeRun)
	for namespace, name := range map[string]string{own: "train", other: "secret"} {
		env.must(env.plane.Create(t.Context(), f.Namespace(namespace)))
		job := env.create(f.In(namespace, f.Failed(name, longAgo)))
		env.create(f.In(namespace, f.FailedPodOf(job, name, env.namespace)))
		env.create(f.In(namespace, f.Succeeded(name+"-unarchived", longAgo)))
	}
	env.scope = []string{"-n", own, "-n", other}
	env.extraEnv = slices.Concat(server.Env, env.actUnderSamplePolicy(server))
	env.launch(archive, "--once").awaitExit(0)
	if _, stderr, _ := env.command("history", archive, "-n", own); !strings.Contains(stderr, "complete since") {
		t.Errorf("an operator is not told the trail's coverage: %s", stderr)
	}

	env.extraEnv = slices.Concat(server.Env, env.actUnder(server, policy))
	history, warning, code := env.command("history", archive, "-n", own)
	env.assertContains(history, "train-unarchived", "failed")
	env.assertContains(warning, "cannot show whether deletions are missing")
	if code != 0 || strings.Contains(history, "secret") || strings.Contains(warning, "complete since") {
		t.Errorf("history exited with %d:\n%s%s", code, history, warning)
	}
	env.assertContains(env.output("show", archive, "-n", own), "train", "failed")
	env.assertContains(env.output("show", "job", archive, "-n", own), "train")
	env.assertContains(env.output("show", "job/train", archive, "-n", own), "kind: Job")
	env.assertContains(env.output("logs", "job/train", archive, "-n", own), "train main")

	for command, want := range map[string]string{
		"history -n team-ab":         "may not list s3://logs/gleaner/team-ab/",
		"history -n team-a,team-ab":  "may not list s3://logs/gleaner/team-ab/",
		"show -n team-ab":            "may not list s3://logs/gleaner/team-ab/",
		"show job/secret -n team-ab": "may not list s3://logs/gleaner/team-ab/",
		"logs job/secret -n team-ab": "may not list s3://logs/gleaner/team-ab/",
		"history":                    "name them with -n",
		"show":                       "name them with -n",
		"logs job/nothing -n team-a": "there is no archive of job/nothing",
		"logs job/train -n team-a " + archive + "/team-a": "give --archive s3://logs/gleaner,",
	} {
		words := strings.Fields(command)
		if !strings.Contains(command, "--archive") {
			words = append(words, archive)
		}
		stdout, stderr, code := env.command(words...)
		if code != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s exited with %d, and should have said %q:\n%s%s", command, code, want, stdout, stderr)
		}
		t.Log(command, stderr)
	}

	// A team may be allowed to list the whole bucket, and to read only its own files.
	env.extraEnv = slices.Concat(server.Env, env.actUnder(server, strings.Replace(policy, `"gleaner/team-a/*"`, `"*"`, 1)))
	env.assertContains(env.output("history", archive, "-n", own), "train-unarchived")
	_, stderr, _ := env.command("logs", "job/secret", archive, "-n", other)
	env.assertContains(stderr, "may not read s3://logs/gleaner/team-ab/")
	t.Log(history, warning, stderr)
}
