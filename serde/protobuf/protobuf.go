package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/internal/registry"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// maxDepth is the limit that the Avro serdes have too.
const maxDepth = 1000

// An Option configures [Of] or [Dynamic].
type Option func(*options)

type options struct {
	subjects schemaregistry.SubjectStrategy
}

// Subjects replaces [schemaregistry.TopicName] as the way to name the schema's subject.
func Subjects(strategy schemaregistry.SubjectStrategy) Option {
	return func(o *options) { o.subjects = strategy }
}

// Of returns the serde for a generated message type, such as *orderpb.Order. Its
// schema is the message's file, and each file that this imports has a subject named
// after its path. Fields that M does not know are kept, and written again.
//
// Of does not contact the registry and never fails. The serde is a [serde.Binder], a
// [serde.Canonical] and a [serde.Checker]. It writes only once it is bound to a
// topic, which a topology does by itself.
func Of[M proto.Message](registry *schemaregistry.Client, opts ...Option) serde.Serde[M] {
	if t := reflect.TypeFor[M](); t.Kind() == reflect.Interface || t == reflect.TypeFor[*dynamicpb.Message]() {
		return framing.Broken[M](fmt.Errorf("%v does not say which message it is; give protobuf.Of a generated type, or use protobuf.Dynamic", t))
	}
	var none M
	return newSerde[M](registry, none.ProtoReflect().Type(), opts)
}

// Dynamic is [Of] for a message that has no generated type.
func Dynamic(registry *schemaregistry.Client, message protoreflect.MessageDescriptor, opts ...Option) serde.Serde[*dynamicpb.Message] {
	if message == nil {
		return framing.Broken[*dynamicpb.Message](errors.New("protobuf.Dynamic got a nil descriptor; check the name by which the message was sought"))
	}
	return newSerde[*dynamicpb.Message](registry, dynamicpb.NewMessageType(message), opts)
}

type format[M proto.Message] struct {
	kind protoreflect.MessageType
	name protoreflect.FullName
}

func newSerde[M proto.Message](client *schemaregistry.Client, kind protoreflect.MessageType, opts []Option) serde.Serde[M] {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	message := kind.Descriptor()
	schema, file, err := schemaOf(message)
	if err != nil {
		return framing.Broken[M](err)
	}
	schema.Subjects = o.subjects
	f := &format[M]{kind: kind, name: message.FullName()}
	return framing.New(client, framing.Format[M]{
		Schema: schema, Path: encodePath(pathOf(message)), Family: "Protobuf",
		Append: f.append, DecodeBody: f.decode, Own: f.after(pathsTo(message, file)), For: f.decoderFor,
		Same: func(w *registry.Writer) bool { return describes(w, message) },
	})
}

func (f *format[M]) append(dst []byte, m M) ([]byte, error) {
	if reflect.ValueOf(m).IsZero() || !m.ProtoReflect().IsValid() {
		return dst, fmt.Errorf("encode %s: the message is nil, and would come back as an empty one; give it a message", f.name)
	}
	if name := proto.MessageName(m); name != f.name {
		return dst, fmt.Errorf("encode %s: the message is a %s; give it to the serde for that", f.name, name)
	}
	// Equal keys must get equal bytes, also if they hold a map.
	out, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, m)
	if err != nil {
		return dst, fmt.Errorf("encode %s: %w", f.name, err)
	}
	return out, nil
}

func (f *format[M]) decode(src []byte) (M, error) {
	m, _ := f.kind.New().Interface().(M)
	return m, proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(src, m)
}

// decoderFor makes sure that a record is of the serde's message. The wire format would
// take most others for it, with wrong values or with none.
func (f *format[M]) decoderFor(w *registry.Writer) (framing.Decoder[M], error) {
	file, err := parseFile(w.Text)
	if err != nil {
		return nil, fmt.Errorf("schema id %d is not a Protobuf file that can be read (%.500w); have the producer register a valid schema", w.ID, err)
	}
	paths := pathsTo(f.kind.Descriptor(), file)
	if len(paths) == 0 {
		return nil, fmt.Errorf("schema id %d has no message named %s; use the type that the topic's producer writes", w.ID, localName(f.kind.Descriptor()))
	}
	return f.after(paths), nil
}

// after returns the decoder for a message that follows one of some paths.
func (f *format[M]) after(paths [][]byte) framing.Decoder[M] {
	return func(src []byte) (none M, _ error) {
		for _, path := range paths {
			if body, ok := bytes.CutPrefix(src, path); ok {
				return f.decode(body)
			}
		}
		return none, fmt.Errorf("the record's message indexes are missing, or name another message than %s", f.name)
	}
}
