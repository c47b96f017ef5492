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
func (o *Object) GetObjectMeta() metav1.Object { return identity{&noMetadata, o} }

var noMetadata metav1.ObjectMeta

// identity is a read-only view of an Object's key, UID and resourceVersion. All other metadata reads as empty.
// It gives NAMESPACE/NAME as the name and no namespace, so that an informer's key is the same string, and not a copy.
type identity struct {
	*metav1.ObjectMeta
	of *Object
}

func (i identity) GetName() string            { return i.of.path }
func (i identity) GetUID() types.UID          { return i.of.UID }
func (i identity) GetResourceVersion() string { return i.of.ResourceVersion }
