package avro

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

var (
	pointReference = schemaregistry.Reference{Name: "geo.Point", Subject: "point", Schema: recordSchema("geo.Point", `{"name":"x","type":"int"}`)}
	lineReference  = schemaregistry.Reference{
		Name: "geo.Line", Subject: "line", Schema: recordSchema("geo.Line", `{"name":"from","type":"Point"}`),
		References: []schemaregistry.Reference{pointReference},
	}
	shapeSchema = recordSchema("app.Shape", `{"name":"line","type":"geo.Line"}`, `{"name":"centre","type":"geo.Point"}`)
	shape       = record{"line": record{"from": record{"x": int32(1)}}, "centre": record{"x": int32(2)}}
)

func TestOwnSchemaIsRegisteredWithTheVersionsThatItUses(t *testing.T) {
	f := serdetest.NewRegistry(t)
	f.Server.SeedSchema("point", 1, 7, sr.Schema{Schema: recordSchema("geo.Point")})
	opts := []Option{Schema(shapeSchema), References(lineReference, pointReference)}
	src := serdetest.Encode(t, serdetest.Values(Generic(f.Client, opts...), "t"), shape)
	serdetest.Equal(t, string(src[headerSize:]), "\x02\x04")
	serdetest.Equal(t, serdetest.Decode(t, Of[record](serdetest.Connect(t, f.Server.URL()), opts...), src), shape)

	got, _ := f.Server.GetSchema("t-value", 1)
	serdetest.Equal(t, got.Schema.Schema, shapeSchema)
	serdetest.Equal(t, got.References, []sr.SchemaReference{{Name: "geo.Line", Subject: "line", Version: 1}, {Name: "geo.Point", Subject: "point", Version: 2}})
}

func TestNoAutoRegisterCoversReferences(t *testing.T) {
	f := serdetest.NewRegistry(t, schemaregistry.NoAutoRegister())
	s := serdetest.Values(Generic(f.Client, Schema(shapeSchema), References(lineReference)), "t")
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, shape)), `subject "point"`, "auto-registration is off")
	serdetest.Equal(t, f.Server.SubjectExists("point"), false)
}

func TestBadReferencesAreReportedWithTheirFix(t *testing.T) {
	client := serdetest.NewRegistry(t).Client
	alone, other := lineReference, pointReference
	alone.References, other.Schema = nil, recordSchema("geo.Point")
	refusesEveryUse(t, Generic(client, Schema(shapeSchema), References(alone)), `reference "geo.Line"`, "its References")
	refusesEveryUse(t, Generic(client, Schema(shapeSchema), References(lineReference, other)), `subject "point"`, "one version")
	refusesEveryUse(t, Of[Child](client, References(pointReference)), "derived", "avro.Schema")
}

func TestSubjectsByRecordNeedARecord(t *testing.T) {
	f := serdetest.NewRegistry(t)
	for subject, strategy := range map[string]schemaregistry.SubjectStrategy{"app.Shape": schemaregistry.RecordName, "t-app.Shape": schemaregistry.TopicRecordName} {
		serdetest.Encode(t, serdetest.Keys(Generic(f.Client, Schema(shapeSchema), References(lineReference), Subjects(strategy)), "t"), shape)
		serdetest.Equal(t, f.Server.SubjectExists(subject), true)
		serdetest.Misconfigured(t, serdetest.Check(t, serdetest.Keys(Of[string](f.Client, Subjects(strategy)), "t")), "an Avro record")
	}
}
