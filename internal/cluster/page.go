package cluster

import (
	"bytes"
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/kinds"
)

// Kubernetes sends protobuf as a prefix and a runtime.Unknown, one field of which is the list.
// All lists number their fields alike.
const (
	protobufPrefix    = "k8s\x00"
	typeField         = 1
	rawField          = 2
	lastEnvelopeField = 4
	metadataField     = 1
	itemField         = 2
)

const (
	asProtobuf, asJSON = runtime.ContentTypeProtobuf, runtime.ContentTypeJSON
	metadataOnly       = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// encodings holds, for each format, the Accept header for a page, and the decoder of a page that comes as JSON.
var encodings = map[kinds.Format]struct {
	accept  string
	decoder runtime.Decoder
}{
	kinds.MetadataOnly: {asProtobuf + metadataOnly + "," + asJSON + metadataOnly, metadataDecoder()},
	kinds.Typed:        {asProtobuf + "," + asJSON, scheme.Codecs.UniversalDeserializer()},
	kinds.Unstructured: {asJSON, unstructured.UnstructuredJSONScheme},
}

func metadataDecoder() runtime.Decoder {
	types := runtime.NewScheme()
	utilruntime.Must(metav1.AddMetaToScheme(types))
	return serializer.NewCodecFactory(types).UniversalDeserializer()
}

// decodePage visits the objects of a page, and returns its metadata. It decodes protobuf one object at a
// time. client-go would copy the page and decode all of it first, which takes five times the page's size.
// For protobuf, it calls beforeObjects with the metadata first.
func (q Query) decodePage(
	body []byte, beforeObjects func(metav1.ListMeta), visit func(runtime.Object) error,
) (page metav1.ListMeta, err error) {
	envelope, isProtobuf := bytes.CutPrefix(body, []byte(protobufPrefix))
	if !isProtobuf {
		return q.decodeJSONPage(body, visit)
	}
	var typeOfReply runtime.TypeMeta
	var list []byte
	err = eachField(envelope, lastEnvelopeField, func(number protowire.Number, field []byte) error {
		if number == typeField {
			return typeOfReply.Unmarshal(field)
		}
		if number == rawField {
			list = field
		}
		return nil
	})
	if err := cmp.Or(err, q.expectList(typeOfReply.Kind)); err != nil {
		return page, err
	}
	err = eachField(list, metadataField, func(_ protowire.Number, field []byte) error { return page.Unmarshal(field) })
	if err != nil || page.ResourceVersion == "" {
		return page, cmp.Or(err, fmt.Errorf("the reply is not a list of %s", q.Kind.Qualified()))
	}
	beforeObjects(page)
	return page, eachField(list, itemField, func(number protowire.Number, field []byte) error {
		if number != itemField {
			return nil
		}
		return q.decodeItem(field, visit)
	})
}

// expectList refuses any other reply, which could read as an empty list, or as objects without their fields.
func (q Query) expectList(kind string) error {
	want := q.Kind.Kind + "List"
	if q.format() == kinds.MetadataOnly {
		want = "PartialObjectMetadataList"
	}
	if kind != want { // guard: reply-is-a-list
		return fmt.Errorf("expected a %s, but the reply is a %.80q", want, kind)
	}
	return nil
}

func (q Query) decodeItem(data []byte, visit func(runtime.Object) error) error {
	item, err := q.Example()
	message, canDecode := item.(interface{ Unmarshal([]byte) error })
	if err != nil || !canDecode {
		return fmt.Errorf("cannot decode %s from protobuf", q.Kind.Qualified())
	}
	if err := message.Unmarshal(data); err != nil {
		return err
	}
	return visit(item)
}

// eachField visits the fields of a protobuf message up to the number last. Each must hold bytes or another message.
func eachField(message []byte, last protowire.Number, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		switch {
		case length < 0:
			return protowire.ParseError(length)
		case number > last:
		case wireType != protowire.BytesType:
			return fmt.Errorf("the reply's field %d has the wrong protobuf type %d", number, wireType)
		default:
			_, _, tagLength := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagLength:])
			if err := visit(number, value); err != nil {
				return err
			}
		}
		message = message[length:]
	}
	return nil
}

func (q Query) decodeJSONPage(body []byte, visit func(runtime.Object) error) (metav1.ListMeta, error) {
	page, typeOfReply, err := encodings[q.format()].decoder.Decode(body, nil, nil)
	// A CRD may give its list any name.
	if err == nil && q.format() != kinds.Unstructured {
		err = q.expectList(typeOfReply.Kind)
	}
	if err != nil {
		return metav1.ListMeta{}, err
	}
	list, err := meta.ListAccessor(page)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	err = meta.EachListItem(page, visit)
	return metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}, err
}
