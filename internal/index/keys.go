package index

import (
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/index/slim"
	"gleaner/internal/object"
)

type (
	objectsByName = slim.Set[string, *object.Object, nameOf]
	objectsByUID  = slim.Set[types.UID, *object.Object, uidOf]

	nameOf struct{}
	uidOf  struct{}
)

func (nameOf) Key(o *object.Object) string   { return o.Name }
func (uidOf) Key(o *object.Object) types.UID { return o.UID() }
