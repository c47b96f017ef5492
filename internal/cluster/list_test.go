package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"gleaner/internal/kinds"
	"gleaner/test/fixture"
)

const pagesOfList = 4

// pagedPods serves one Pod on each page, of a size that needs a slot. It sends each page's number to asked.
func pagedPods(t *testing.T) (_ *Client, asked chan int) {
	asked = make(chan int, 100)
	encoder := scheme.Codecs.EncoderForVersion(
		protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		asked <- page
		pod := fixture.Annotated(fixture.Pod(fmt.Sprint(page), ""), "large", strings.Repeat("x", smallReply))
		list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.Pod{*pod}}
		if page+1 < pagesOfList {
			list.Continue = fmt.Sprint(page + 1)
		}
		_ = encoder.Encode(list, w)
	}))
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return client, asked
}

func TestListAsksForAPageWhileItReadsTheOneBefore(t *testing.T) {
	client, asked := pagedPods(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var names []string
	_, err := client.each(ctx, Query{Kind: kinds.Pod}, func(o runtime.Object) error {
		names = append(names, o.(metav1.Object).GetName())
		for page := -1; page < len(names) && len(names) < pagesOfList; {
			select {
			case page = <-asked:
			case <-ctx.Done():
				return errors.New("the next page was not asked for")
			}
		}
		return nil
	})
	if want := []string{"0", "1", "2", "3"}; err != nil || !slices.Equal(names, want) || client.pageSlots.used > 0 {
		t.Errorf("got %q and %v, and %d slots are still taken", names, err, client.pageSlots.used)
	}
}

func TestRequestThatHangsGivesItsSlotBack(t *testing.T) {
	arrived := make(chan bool, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- true
		<-r.Context().Done()
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	client.pageSlots = newSlots(1, 1)
	for _, namespace := range []string{"hangs", "other"} {
		request := client.requestPage(t.Context(), Query{Kind: kinds.Pod, Namespace: namespace}, metav1.ListOptions{}, 1<<20)
		defer request.close()
		select {
		case <-arrived:
		case <-time.After(pageTimeout / 2):
			t.Fatalf("the request for the namespace %q was not sent", namespace)
		}
	}
}

func TestListThatFailsGivesBackThePageThatItHasAskedFor(t *testing.T) {
	client, asked := pagedPods(t)
	failure := errors.New("cannot read the object")
	_, err := client.each(t.Context(), Query{Kind: kinds.Pod}, func(runtime.Object) error {
		for <-asked == 0 {
			continue
		}
		return failure
	})
	if !errors.Is(err, failure) || client.pageSlots.used > 0 {
		t.Errorf("got %v, and %d slots are still taken", err, client.pageSlots.used)
	}
}
