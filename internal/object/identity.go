package object

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// identity holds an object's UID, its resourceVersion and its key in an informer's cache, with a line feed between
// them. As three strings, they would make each Object a quarter larger.
type identity string

// New returns an object of which nothing is known but which one it is. The resourceVersion may be empty.
func New(key Key, uid types.UID, resourceVersion string) *Object {
	cacheKey := key.Path()
	if key.Kind.ClusterScoped {
		cacheKey = key.Name
	}
	return &Object{Key: key, identity: identity(string(uid) + "\n" + resourceVersion + "\n" + cacheKey)}
}

// UID returns the object's UID.
func (i identity) UID() types.UID {
	uid, _, _ := strings.Cut(string(i), "\n")
	return types.UID(uid)
}

// ResourceVersion returns the object's resourceVersion.
func (i identity) ResourceVersion() string {
	_, rest, _ := strings.Cut(string(i), "\n")
	version, _, _ := strings.Cut(rest, "\n")
	return version
}

// cacheKey is NAMESPACE/NAME, or the name alone for a cluster-scoped object.
func (i identity) cacheKey() string {
	_, rest, _ := strings.Cut(string(i), "\n")
	_, key, _ := strings.Cut(rest, "\n")
	return key
}

// The methods below let a client-go informer cache an Object.

// GetObjectKind implements runtime.Object.
func (o *Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. An Object never changes, so it is its own copy.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// GetObjectMeta is called several times for each object that an informer stores, so it copies nothing.
func (o *Object) GetObjectMeta() metav1.Object { return metadataView{&noMetadata, o} }

var noMetadata metav1.ObjectMeta

// metadataView is a read-only view of an Object's key, UID and resourceVersion. All other metadata reads as empty.
// It gives NAMESPACE/NAME as the name and no namespace, so that an informer's key is the same string, and not a copy.
type metadataView struct {
	*metav1.ObjectMeta
	of *Object
}

func (v metadataView) GetName() string            { return v.of.cacheKey() }
func (v metadataView) GetUID() types.UID          { return v.of.UID() }
func (v metadataView) GetResourceVersion() string { return v.of.ResourceVersion() }
