package avro

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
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
	f := newFixture(t)
	register := func(subject, schema string, refs ...sr.SchemaReference) sr.SchemaReference {
		_, version, err := f.server.RegisterSchema(subject, sr.Schema{Schema: schema, References: refs})
		noError(t, err)
		return sr.SchemaReference{Name: "geo." + subject, Subject: subject, Version: version}
	}
	s := Of[Shape](f.registry)

	// Two versions of one name must not meet in the parser.
	for _, version := range []struct{ fields, body string }{
		{`{"name":"x","type":"int"}`, "\x02\x04"},
		{`{"name":"y","type":"int","default":0},{"name":"x","type":"int"}`, "\x00\x02\x00\x04"},
	} {
		point := register("Point", recordSchema("geo.Point", version.fields))
		line := register("Line", recordSchema("geo.Line", `{"name":"from","type":"Point"}`), point)
		header := f.header(sr.Schema{
			Schema:     recordSchema("app.Shape", `{"name":"line","type":"geo.Line"}`, `{"name":"centre","type":"geo.Point"}`),
			References: []sr.SchemaReference{line, point},
		})
		equal(t, decode(t, s, append(header, version.body...)), Shape{Line{Point{1}}, Point{2}})
	}
}

func TestWriterSchemaWithAnInvalidDefaultIsStillRead(t *testing.T) {
	type User struct {
		Name string `avro:"name"`
	}
	f := newFixture(t)
	src := f.raw(recordSchema("User", `{"name":"name","type":"string","default":null}`, `{"name":"größe","type":"int"}`), []byte("\x02a\x00"))
	equal(t, decode(t, Of[User](f.registry), src), User{"a"})
}

func TestInvalidWriterSchemaIsNamed(t *testing.T) {
	f := newFixture(t)
	permanent(t, errOf(Of[string](f.registry).Decode(f.raw(`{"type":"text"}`, nil))), "schema id 1 is not valid Avro")
}

func TestUnknownIDIsAskedForAgain(t *testing.T) {
	f := newFixture(t)
	s, src := Of[string](f.registry), []byte("\x00\x00\x00\x00\x07\x02a")
	permanent(t, errOf(s.Decode(src)), "no schema id 7")
	f.server.SeedSchema("late", 1, 7, sr.Schema{Schema: `"string"`})
	equal(t, decode(t, s, src), "a")
}
