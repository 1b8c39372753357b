package avro

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func TestWriterSchemaMayReferToOtherSubjects(t *testing.T) {
	type Point struct {
		X int32 `avro:"x"`
	}
	type Line struct {
		From Point `avro:"from"`
	}
	type Shape struct {
		Line   Line  `avro:"line"`
		Centre Point `avro:"centre"`
	}
	f := serdetest.NewRegistry(t)
	register := func(subject, schema string, refs ...sr.SchemaReference) sr.SchemaReference {
		_, version, err := f.Server.RegisterSchema(subject, sr.Schema{Schema: schema, References: refs})
		serdetest.NoError(t, err)
		return sr.SchemaReference{Name: "geo." + subject, Subject: subject, Version: version}
	}
	s := Of[Shape](f.Client)

	// Two versions of one name must not meet in the parser.
	for _, version := range []struct{ fields, body string }{
		{`{"name":"x","type":"int"}`, "\x02\x04"},
		{`{"name":"y","type":"int","default":0},{"name":"x","type":"int"}`, "\x00\x02\x00\x04"},
	} {
		point := register("Point", recordSchema("geo.Point", version.fields))
		line := register("Line", recordSchema("geo.Line", `{"name":"from","type":"Point"}`), point)
		header := f.Header(sr.Schema{
			Schema:     recordSchema("app.Shape", `{"name":"line","type":"geo.Line"}`, `{"name":"centre","type":"geo.Point"}`),
			References: []sr.SchemaReference{line, point},
		})
		serdetest.Equal(t, serdetest.Decode(t, s, append(header, version.body...)), Shape{Line{Point{1}}, Point{2}})
	}
}

func TestWriterSchemaWithAnInvalidDefaultIsStillRead(t *testing.T) {
	type User struct {
		Name string `avro:"name"`
	}
	f := serdetest.NewRegistry(t)
	src := f.Raw(recordSchema("User", `{"name":"name","type":"string","default":null}`, `{"name":"größe","type":"int"}`), []byte("\x02a\x00"))
	serdetest.Equal(t, serdetest.Decode(t, Of[User](f.Client), src), User{"a"})
}

func TestInvalidWriterSchemaIsNamed(t *testing.T) {
	f := serdetest.NewRegistry(t)
	serdetest.Permanent(t, serdetest.ErrOf(Of[string](f.Client).Decode(f.Raw(`{"type":"text"}`, nil))), "schema id 1 is not valid Avro")
}

func TestUnknownIDIsAskedForAgain(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s, src := Of[string](f.Client), []byte("\x00\x00\x00\x00\x07\x02a")
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode(src)), "no schema id 7")
	f.Server.SeedSchema("late", 1, 7, sr.Schema{Schema: `"string"`})
	serdetest.Equal(t, serdetest.Decode(t, s, src), "a")
}
