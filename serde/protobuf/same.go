package protobuf

import (
	"bytes"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// describes reports whether a registered file has the message at the same place, and with
// the same fields all the way down. Its source and its descriptor differ in much else.
func describes(w *registry.Writer, message protoreflect.MessageDescriptor) bool {
	d := definitions{
		messages: map[string]*descriptorpb.DescriptorProto{}, enums: map[string]*descriptorpb.EnumDescriptorProto{},
		compared: map[protoreflect.FullName]bool{},
	}
	var file *descriptorpb.FileDescriptorProto
	for _, text := range append(slices.Clip(w.Referenced), w.Text) {
		var err error
		if file, err = parseFile(text); err != nil {
			return false
		}
		d.add(file.GetPackage(), file.GetMessageType(), file.GetEnumType())
	}
	own := encodePath(pathOf(message))
	return slices.ContainsFunc(pathsTo(message, file), func(path []byte) bool { return bytes.Equal(path, own) }) && d.hasMessage(message)
}

// definitions holds those of some files, by full name.
type definitions struct {
	messages map[string]*descriptorpb.DescriptorProto
	enums    map[string]*descriptorpb.EnumDescriptorProto
	compared map[protoreflect.FullName]bool
}

func within(scope, name string) string { return strings.TrimPrefix(scope+"."+name, ".") }

func (d definitions) add(scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		d.enums[within(scope, enum.GetName())] = enum
	}
	for _, message := range messages {
		name := within(scope, message.GetName())
		d.messages[name] = message
		d.add(name, message.GetNestedType(), message.GetEnumType())
	}
}

func (d definitions) hasMessage(own protoreflect.MessageDescriptor) bool {
	other, ok := d.messages[string(own.FullName())]
	if !ok || d.compared[own.FullName()] {
		return ok || isBuiltIn(own.ParentFile())
	}
	d.compared[own.FullName()] = true
	return len(other.GetField()) == own.Fields().Len() && !slices.ContainsFunc(other.GetField(), func(f *descriptorpb.FieldDescriptorProto) bool {
		return !d.sameField(own.Fields().ByNumber(protoreflect.FieldNumber(f.GetNumber())), f)
	})
}

func (d definitions) sameField(own protoreflect.FieldDescriptor, other *descriptorpb.FieldDescriptorProto) bool {
	repeated := other.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED
	if own == nil || string(own.Name()) != other.GetName() || repeated != (own.Cardinality() == protoreflect.Repeated) {
		return false
	}
	switch scope := own.Parent().FullName(); {
	case own.Message() != nil:
		return d.refersTo(scope, other.GetTypeName(), own.Message()) && d.hasMessage(own.Message())
	case own.Enum() != nil:
		return d.refersTo(scope, other.GetTypeName(), own.Enum()) && d.hasEnum(own.Enum())
	}
	return other.GetTypeName() == "" && other.GetType() == protodesc.ToFieldDescriptorProto(own).GetType()
}

// refersTo resolves a name as the compiler would, from the innermost scope outwards.
func (d definitions) refersTo(scope protoreflect.FullName, name string, own protoreflect.Descriptor) bool {
	if absolute, ok := strings.CutPrefix(name, "."); ok {
		return absolute == string(own.FullName())
	}
	for ; ; scope = scope.Parent() {
		full := within(string(scope), name)
		if found := full == string(own.FullName()); found || scope == "" || d.messages[full] != nil || d.enums[full] != nil {
			return found
		}
	}
}

func (d definitions) hasEnum(own protoreflect.EnumDescriptor) bool {
	other, ok := d.enums[string(own.FullName())]
	if !ok {
		return isBuiltIn(own.ParentFile())
	}
	return len(other.GetValue()) == own.Values().Len() && !slices.ContainsFunc(other.GetValue(), func(v *descriptorpb.EnumValueDescriptorProto) bool {
		value := own.Values().ByName(protoreflect.Name(v.GetName()))
		return value == nil || int32(value.Number()) != v.GetNumber()
	})
}
