package survey

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

var resourceQuota = &kinds.Kind{
	Name: "resourcequota", Kind: "ResourceQuota", Version: "v1", Resource: "resourcequotas", Format: kinds.Typed,
}

// listQuotas keeps the limits on numbers of objects.
func (in *inventory) listQuotas(ctx context.Context) error {
	in.quotas = map[string][]report.SurveyQuota{}
	client := in.client.WithReader(&object.Reader{Tap: func(_ *kinds.Kind, raw runtime.Object) {
		if quota, isQuota := raw.(*corev1.ResourceQuota); isQuota {
			in.quotas[quota.Namespace] = append(in.quotas[quota.Namespace], limitsOf(quota)...)
		}
	}})
	namespaces, isForbidden := in.namespaces, false
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		_, err := client.List(ctx, cluster.Query{Kind: resourceQuota, Namespace: namespace}, func(*object.Object) {})
		if apierrors.IsForbidden(err) {
			isForbidden = true
		} else if err != nil {
			return fmt.Errorf("cannot list %s: %w", resourceQuota.Qualified(), err)
		}
	}
	if isForbidden {
		in.passOver(kinds.Set{resourceQuota}, forbidden)
	}
	return nil
}

func limitsOf(quota *corev1.ResourceQuota) (limits []report.SurveyQuota) {
	// A scope counts only some of the Pods, by fields that gleaner does not keep.
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return nil
	}
	for name, hard := range quota.Spec.Hard {
		used := quota.Status.Used[name]
		if strings.HasPrefix(string(name), "count/") || !strings.Contains(string(name), ".") {
			limits = append(limits, report.SurveyQuota{
				Namespace: quota.Namespace, Name: quota.Name, Resource: string(name), Hard: hard.Value(), Used: used.Value(),
			})
		}
	}
	return limits
}

// charges counts a namespace's leftovers by the names under which a quota counts them.
type charges map[string]tally

// add does nothing on a nil map.
func (c charges) add(o *object.Object, remedy report.SurveyRemedy) {
	if c == nil {
		return
	}
	names := []string{"count/" + o.Kind.Qualified()}
	// Core resources have a second name. Under that one, Kubernetes does not count a Pod that has ended.
	if o.Kind.Group == "" && (o.Kind != kinds.Pod || o.Finish == nil) {
		names = append(names, o.Kind.Resource)
	}
	for _, name := range names {
		if c[name] == nil {
			c[name] = tally{}
		}
		c[name][remedy]++
	}
}

// fullOf returns the limits of which leftovers take more than half.
func (c charges) fullOf(limits []report.SurveyQuota) (full []report.SurveyQuota) {
	for _, limit := range limits {
		for _, n := range c[limit.Resource] {
			limit.Leftovers += int64(n)
		}
		if 2*limit.Leftovers > limit.Hard {
			// The quota's controller may not have caught up.
			limit.Used = max(limit.Used, limit.Leftovers)
			limit.SurveyRemedy, limit.Reaches = c[limit.Resource].best()
			full = append(full, limit)
		}
	}
	return full
}
