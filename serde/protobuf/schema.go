package protobuf

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// builtIn holds the directories whose files a registry knows without being told.
var builtIn = []string{"google/protobuf/", "google/type/", "confluent/"}

func isBuiltIn(file protoreflect.FileDescriptor) bool {
	return slices.ContainsFunc(builtIn, func(dir string) bool { return strings.HasPrefix(file.Path(), dir) })
}

func schemaOf(message protoreflect.MessageDescriptor) (framing.Schema, *descriptorpb.FileDescriptorProto, error) {
	file := message.ParentFile()
	if file == nil || message.IsPlaceholder() {
		return framing.Schema{}, nil, fmt.Errorf("the descriptor of %s has no file; load it together with its imports", message.FullName())
	}
	root, err := referenceTo(file, map[string]schemaregistry.Reference{})
	schema := framing.Schema{Type: sr.TypeProtobuf, Text: root.Schema, Record: string(message.FullName()), References: root.References}
	return schema, protodesc.ToFileDescriptorProto(file), err
}

// referenceTo gives a file as its descriptor in base64, which a registry takes in place
// of the source, since generated code has lost that.
func referenceTo(file protoreflect.FileDescriptor, done map[string]schemaregistry.Reference) (schemaregistry.Reference, error) {
	if ref, ok := done[file.Path()]; ok {
		return ref, nil
	}
	ref := schemaregistry.Reference{Name: file.Path(), Subject: file.Path()}
	if file.IsPlaceholder() {
		return ref, fmt.Errorf("the imported file %q is not linked into the program; import its Go package", file.Path())
	}
	described := protodesc.ToFileDescriptorProto(file)
	described.SourceCodeInfo = nil
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(described)
	if err != nil {
		return ref, fmt.Errorf("describe %q: %w", file.Path(), err)
	}
	ref.Schema = base64.StdEncoding.EncodeToString(encoded)
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i)
		if isBuiltIn(imported) {
			continue
		}
		used, err := referenceTo(imported, done)
		if err != nil {
			return ref, err
		}
		ref.References = append(ref.References, used)
	}
	done[file.Path()] = ref
	return ref, nil
}

// parseFile reads a schema in either form. Its imports stay unresolved.
func parseFile(text string) (*descriptorpb.FileDescriptorProto, error) {
	if encoded, notBase64 := base64.StdEncoding.DecodeString(text); notBase64 == nil {
		file := new(descriptorpb.FileDescriptorProto)
		return file, proto.Unmarshal(encoded, file)
	}
	syntax, err := parser.Parse("schema", strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	const validate = false // the registry has, by its own rules
	parsed, err := parser.ResultFromAST(syntax, validate, reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	return parsed.FileDescriptorProto(), nil
}
