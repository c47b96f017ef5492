package survey

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// inventory is what one list of each resource has shown.
type inventory struct {
	// client reads objects as facts holds them.
	client     *cluster.Client
	namespaces []string
	// served are the kinds to try. missing are the kinds that could not be read, and unread says why.
	served, missing kinds.Set
	unread          []report.SurveyUnread

	// facts holds the objects as they are read with every kind, and without any convention.
	facts *index.Index
	count int
	// variants holds the objects that a convention reads in another way. The rest need no second copy.
	variants map[variantsKey][]variant
	origins  *origins
	quotas   map[string][]report.SurveyQuota
	// piles starts with the objects that wait for a finalizer, many of which no verdict depends on.
	piles *piles

	base   *trial
	trials []*trial
}

type variantsKey struct {
	convention *kinds.Convention
	namespace  string
}

// variant is an object as a convention reads it. plain is nil if facts has no need of the object.
type variant struct{ object, plain *object.Object }

func takeInventory(
	ctx context.Context, client *cluster.Client, namespaces []string, progress *Progress,
) (*inventory, error) {
	in := &inventory{client: client, namespaces: namespaces, variants: map[variantsKey][]variant{}, piles: newPiles()}
	progress.stage("Asking the API server which kinds it serves")
	if err := in.discover(ctx); err != nil {
		return nil, err
	}
	r, err := in.newReading()
	if err != nil {
		return nil, err
	}
	if err := r.list(ctx, progress); err != nil {
		return nil, err
	}
	for _, name := range namespaces {
		if in.facts.Namespace(name) == nil {
			return nil, settingsError{fmt.Errorf("there is no namespace %q", name)}
		}
	}
	if err := in.listQuotas(ctx); err != nil {
		return nil, err
	}
	return in, in.planTrials()
}

func (in *inventory) scopeFlags() []string {
	if len(in.namespaces) == 0 {
		return nil
	}
	return []string{"--namespace=" + strings.Join(in.namespaces, ",")}
}

func (in *inventory) discover(ctx context.Context) error {
	// A Namespace takes everything in it along, so a survey never proposes that kind.
	for _, versions := range kinds.Builtin().Without(kinds.Namespace).ByResource() {
		if versions[0].CRD {
			served, err := in.client.ServedVersionsWithin(ctx, versions[0], cluster.DiscoveryAge)
			if err != nil {
				return err
			}
			if len(versions.AtVersions(served)) == 0 {
				if len(served) > 0 {
					in.passOver(versions, "gleaner reads none of its versions: "+strings.Join(served, ", "))
				}
				continue
			}
		}
		in.served = in.served.With(versions...)
	}
	return nil
}

const forbidden = "you may not list it"

func (in *inventory) passOver(versions kinds.Set, why string) {
	in.missing = in.missing.With(versions...)
	in.unread = append(in.unread, report.SurveyUnread{Resource: versions[0].Qualified(), Why: why})
}

// reading puts objects into an inventory as they arrive.
type reading struct {
	*inventory
	scope *policy.Scope
	// plain follows no convention, and widest follows them all.
	plain, widest *object.Reader
	byConvention  map[*kinds.Convention]*object.Reader
	// expiring holds the Deployments that some trial may remove.
	expiring map[types.UID]bool
	// raw is the object that widest has just read.
	raw runtime.Object
}

func (in *inventory) newReading() (*reading, error) {
	// The settings that reach a pile are on, so that the facts which they need are read.
	flags := slices.Clip(slices.Concat(in.scopeFlags(), []string{kindsFlag(in.served)}, leverFlags()))
	plain, err := load(flags...)
	if err != nil {
		return nil, settingsError{err}
	}
	in.facts, in.client = plain.Policy.NewIndex(), in.client.WithReader(plain.Reader)
	in.origins = newOrigins(flags, *plain.Reader)
	r := &reading{
		inventory: in, scope: &plain.Policy.Scope, plain: plain.Reader,
		byConvention: map[*kinds.Convention]*object.Reader{}, expiring: map[types.UID]bool{},
	}
	all := flags
	for _, convention := range kinds.Conventions() {
		flag := "--convention=" + convention.Name
		c, err := load(append(flags, flag)...)
		if err != nil {
			return nil, err
		}
		r.byConvention[convention], all = c.Reader, append(all, flag)
	}
	widest, err := load(all...)
	if err != nil {
		return nil, err
	}
	r.widest = widest.Reader
	return r, nil
}

func (r *reading) list(ctx context.Context, progress *Progress) error {
	// Without the Namespaces nothing can be judged, so that failure should come before the long lists.
	// ReplicaSets matter only below a Deployment that expires, so they come after the Deployments.
	between := r.widest.Watched().InListOrder(r.widest.Features).Without(kinds.Namespace, kinds.ReplicaSet)
	resources := slices.Concat(kinds.Set{kinds.Namespace}, between, kinds.Set{kinds.ReplicaSet}).ByResource()
	for i, versions := range resources {
		if versions[0] == kinds.ReplicaSet && len(r.expiring) == 0 {
			continue
		}
		step := func() {
			progress.step("Reading %s (%d of %d), %d objects so far", versions[0].Qualified(), i+1, len(resources), r.count)
		}
		r.widest.Tap = func(kind *kinds.Kind, raw runtime.Object) {
			if r.raw, r.count = raw, r.count+1; r.count%100 == 0 {
				step()
			}
			r.noteFinalizers(kind, raw.(metav1.Object))
		}
		step()
		if err := r.listResource(ctx, versions); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) listResource(ctx context.Context, versions kinds.Set) error {
	options := informer.Options{
		Client: r.client.WithReader(r.widest), Kinds: versions, Guards: versions.Without(kinds.Namespace),
		Namespaces: r.namespaces, Log: slog.New(slog.DiscardHandler),
	}
	var readErr error
	err := informer.List(ctx, options, r.facts, func(o *object.Object) { readErr = errors.Join(readErr, r.put(o)) })
	// One system's broken conversion webhook should not hide the rest of the cluster.
	if status, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer && versions[0].CRD {
		r.passOver(versions, status.Error())
		return nil
	}
	// The policy would keep everything for want of one guard. A survey deletes nothing, so it goes on as if there were
	// no such objects, and says so.
	isForbidden := false
	for _, namespace := range append([]string{""}, r.namespaces...) {
		for _, kind := range versions {
			isForbidden = isForbidden || r.facts.Forbidden(kind, namespace)
			r.facts.SetForbidden(kind, namespace, false)
		}
	}
	if isForbidden {
		r.passOver(versions, forbidden)
	}
	return errors.Join(err, readErr)
}

// put is given the object as all conventions together read it.
func (r *reading) put(widest *object.Object) error {
	isExpiring := func(owner object.Owner) bool { return r.expiring[owner.UID] }
	switch {
	case widest.Kind == kinds.Deployment && widest.Marks().Expire:
		r.expiring[widest.UID()] = true
	case widest.Kind == kinds.ReplicaSet && !slices.ContainsFunc(widest.Owners(), isExpiring):
		return nil
	}
	plain, err := r.plain.Read(widest.Kind, r.raw)
	if err != nil {
		return err
	}
	var cached *object.Object
	if r.plain.IsNeeded(plain) {
		cached = plain
		r.facts.Put(plain)
		r.origins.note(plain, r.raw, r.client.Clock.Now())
	}
	if reflect.DeepEqual(plain, widest) {
		return nil
	}
	for convention, reader := range r.byConvention {
		o, err := reader.Read(widest.Kind, r.raw)
		if err != nil {
			return err
		}
		if key := (variantsKey{convention, o.Namespace}); !reflect.DeepEqual(plain, o) {
			r.variants[key] = append(r.variants[key], variant{o, cached})
		}
	}
	return nil
}

// follow puts a convention's variants in the place of the plain objects, until restore is called.
func (in *inventory) follow(variants []variant) (restore func()) {
	for _, v := range variants {
		in.facts.Put(v.object)
	}
	return func() {
		for _, v := range variants {
			if v.plain == nil {
				in.facts.Remove(v.object.Key)
			} else {
				in.facts.Put(v.plain)
			}
		}
	}
}
