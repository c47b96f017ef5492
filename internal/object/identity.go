package object

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// identity holds an object's UID, its resourceVersion and its key in an informer's cache, with a line feed between them.
// As three strings, they would make each Object a quarter larger.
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
