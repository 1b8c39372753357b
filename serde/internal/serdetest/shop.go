package serdetest

import (
	"path/filepath"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// ShopDir returns the directory that the imports of the test's .proto files start from.
func ShopDir(t testing.TB) string {
	t.Helper()
	root, err := checkout.Root()
	NoError(t, err)
	return filepath.Join(root, "serde", "testdata")
}

// ShopMessage returns a message of shop/order.proto, filled in from JSON.
func ShopMessage(t testing.TB, name protoreflect.FullName, json string) *dynamicpb.Message {
	t.Helper()
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{ShopDir(t)}})}
	files, err := compiler.Compile(t.Context(), "shop/order.proto")
	NoError(t, err)
	described, ok := files[0].FindDescriptorByName(name).(protoreflect.MessageDescriptor)
	if !ok {
		t.Fatalf("there is no message %s", name)
	}
	m := dynamicpb.NewMessage(described)
	NoError(t, protojson.Unmarshal([]byte(json), m))
	return m
}
