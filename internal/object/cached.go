package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// The methods in this file let a client-go informer cache an Object.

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
