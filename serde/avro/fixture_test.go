package avro

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

type Child struct {
	ChildID    string  `avro:"childId"`
	ParentID   *string `avro:"parentId"`
	OtherValue string  `avro:"otherValue"`
}

type Parent struct {
	ParentID string  `avro:"parentId"`
	Name     string  `avro:"name"`
	Children []Child `avro:"children"`
}

const magic, headerSize = 0, 5

type record = map[string]any

var (
	childFile  = SchemaFile("testdata/child.avsc")
	parentFile = SchemaFile("testdata/parent.avsc")

	child = Child{ChildID: "child-0000042", ParentID: new("parent-000007"), OtherValue: strings.Repeat("v", 36)}
)

func family(children int) Parent {
	p := Parent{ParentID: "parent-000007", Name: "seven"}
	for range children {
		p.Children = append(p.Children, child)
	}
	return p
}

// consume reads a record with goavro and the schema that the record names.
func consume(f *serdetest.Registry, src []byte) any {
	f.Helper()
	client, err := sr.NewClient(sr.URLs(f.Server.URL()))
	serdetest.NoError(f, err)
	s, err := client.SchemaByID(f.Context(), int(binary.BigEndian.Uint32(src[1:])))
	serdetest.NoError(f, err)
	c, err := goavro.NewCodec(s.Schema)
	serdetest.NoError(f, err)
	native, rest, err := c.NativeFromBinary(src[5:])
	serdetest.NoError(f, err)
	serdetest.Equal(f, len(rest), 0)
	return native
}

func recordSchema(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}
