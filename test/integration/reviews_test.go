package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func isReview(r proxy.Request) bool { return strings.HasPrefix(r.Resource, "selfsubject") }

// answerRulesReviews answers as an API server would whose authorizer cannot list its rules, or that forbids asking.
func (env *testEnv) answerRulesReviews(status string) {
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		switch {
		case r.Resource != "selfsubjectrulesreviews" || status == "":
			forward(w)
		case status == "forbidden":
			proxy.Fail(w, http.StatusForbidden, metav1.StatusReasonForbidden)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "status": %s}`,
				status)
		}
	})
}

var rulesReviews = map[string]string{
	"complete": "", "forbidden": "forbidden", "incomplete": `{"incomplete": true}`,
	"failed": `{"evaluationError": "a Role is not in the cache"}`,
}

func TestEachNamespaceTakesOneReview(t *testing.T) {
	const namespaces = 10
	for _, name := range []string{"complete", "incomplete"} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			for i := range namespaces - 1 {
				other := fmt.Sprint(env.namespace, "-", i)
				env.must(env.plane.Create(t.Context(), f.Namespace(other)))
				env.scope = append(env.scope, "--namespace", other)
			}
			env.answerRulesReviews(rulesReviews[name])
			env.start()
			// Two reviews ask whether Namespaces may be watched.
			most := namespaces + 2
			if name == "incomplete" {
				// Each permission is asked about once, for the whole cluster.
				most += 20
			}
			if reviews := len(env.proxy.Requests(isReview)); reviews > most {
				t.Errorf("%d reviews for %d namespaces", reviews, namespaces)
			}
		})
	}
}

func TestExactlyTheMissingPermissionIsNamedHoweverTheRulesReviewEnds(t *testing.T) {
	for name, status := range rulesReviews {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.actAs(guardRights, "get jobs,services,namespaces", "delete jobs,endpointslices")
			env.answerRulesReviews(status)
			g := env.launch()
			g.awaitExit(1)
			env.assertContains(g.Output(), "missing permission to delete services in namespace "+env.namespace+";")
		})
	}
}

func TestTooManyNamespacesAreRefused(t *testing.T) {
	env := newTestEnv(t, bare)
	names := make([]string, 501)
	for i := range names {
		names[i] = fmt.Sprint("team-", i)
	}
	env.output("check", "--namespace", strings.Join(names[:500], ","))
	_, stderr, code := env.command("check", "--namespace", strings.Join(names, ","))
	if code == 0 {
		t.Error("501 namespaces were accepted")
	}
	env.assertContains(stderr, "at most 500", "namespaceSelector")
}
