package protobuf

import (
	"encoding/binary"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// pathOf returns a message's index in its file, and then in each message around it.
func pathOf(message protoreflect.MessageDescriptor) []int {
	var path []int
	if outer, nested := message.Parent().(protoreflect.MessageDescriptor); nested {
		path = pathOf(outer)
	}
	return append(path, message.Index())
}

// encodePath gives the count and the indexes, or for the first message only a zero.
func encodePath(path []int) []byte {
	if slices.Equal(path, []int{0}) {
		return []byte{0}
	}
	dst := binary.AppendVarint(nil, int64(len(path)))
	for _, index := range path {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

// localName leaves out the package, which may differ between a writer and a reader.
func localName(message protoreflect.MessageDescriptor) string {
	return strings.TrimPrefix(string(message.FullName()), string(message.ParentFile().Package())+".")
}

// pathsTo returns each way in which a producer may write the path to a message of the
// same name in its own file. Each map field hides a nested message, which those that
// go by descriptors count, and those that go by the file's text do not.
func pathsTo(message protoreflect.MessageDescriptor, file *descriptorpb.FileDescriptorProto) [][]byte {
	var counted, uncounted []int
	messages := file.GetMessageType()
	for name := range strings.SplitSeq(localName(message), ".") {
		index := slices.IndexFunc(messages, func(m *descriptorpb.DescriptorProto) bool { return m.GetName() == name })
		if index < 0 {
			return nil
		}
		visible := 0
		for _, before := range messages[:index] {
			if !before.GetOptions().GetMapEntry() {
				visible++
			}
		}
		counted, uncounted, messages = append(counted, index), append(uncounted, visible), messages[index].GetNestedType()
	}
	if slices.Equal(counted, []int{0}) {
		return [][]byte{{0}, {2, 0}} // the short form is optional
	}
	return [][]byte{encodePath(counted), encodePath(uncounted)}
}
