package schemaregistry_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

type Transfer struct {
	From string `avro:"from"`
	To   string `avro:"to"`
}

const (
	fromThenTo = `{"type":"record","name":"Transfer","fields":[{"name":"from","type":"string"},{"name":"to","type":"string"}]}`
	toThenFrom = `{"type":"record","name":"Transfer","fields":[{"name":"to","type":"string"},{"name":"from","type":"string"}]}`
)

// aThenB has schema id 1.
var aThenB = []byte("\x00\x00\x00\x00\x01\x02a\x02b")

func twoContexts(t *testing.T, opts ...schemaregistry.Option) *serdetest.Registry {
	f := serdetest.NewRegistry(t, opts...)
	f.Server.SeedSchema("local-value", 1, 1, sr.Schema{Schema: fromThenTo})
	f.Server.SeedSchema(":.east:linked-value", 1, 1, sr.Schema{Schema: toThenFrom})
	return f
}

func TestAnIDIsReadInTheContextOfItsTopic(t *testing.T) {
	for _, listsSubjects := range []bool{true, false} {
		f := twoContexts(t)
		f.Server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			refused := !listsSubjects && r.URL.Path == "/schemas/ids/1/versions"
			if refused {
				http.NotFound(w, r)
			}
			return refused
		})
		s := avro.Of[Transfer](f.Client)
		for range 2 {
			serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "local"), aThenB), Transfer{From: "a", To: "b"})
			serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "linked"), aThenB), Transfer{From: "b", To: "a"})
			serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "no-subject"), aThenB), Transfer{From: "a", To: "b"})
		}
	}
}

func TestAnIDThatASerdeWritesMeansNothingInAnotherContext(t *testing.T) {
	s := avro.Of[Transfer](twoContexts(t).Client, avro.Schema(fromThenTo))
	serdetest.Equal(t, serdetest.Encode(t, serdetest.Values(s, "local"), Transfer{From: "a", To: "b"}), aThenB)
	serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "linked"), aThenB), Transfer{From: "b", To: "a"})
}

func TestAContextInTheURLOrInTheSubjectServesAnyOfItsIDs(t *testing.T) {
	f := twoContexts(t)
	byURL := avro.Of[Transfer](serdetest.Connect(t, f.Server.URL()+"/contexts/.east"))
	bySubject := avro.Of[Transfer](f.Client, avro.Subjects(func(to serde.Binding, _ string) string { return ":.east:" + to.Topic + "-value" }))
	for _, s := range []serde.Serde[Transfer]{byURL, bySubject} {
		for _, topic := range []string{"linked", "no-subject"} {
			serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, topic), aThenB), Transfer{From: "b", To: "a"})
		}
	}
}

func TestAReferenceIsFollowedInTheContextOfItsSchema(t *testing.T) {
	type Batch struct {
		First Transfer `avro:"first"`
	}
	batch := sr.Schema{
		Schema:     `{"type":"record","name":"Batch","fields":[{"name":"first","type":"Transfer"}]}`,
		References: []sr.SchemaReference{{Name: "Transfer", Subject: "transfer", Version: 1}},
	}
	f := serdetest.NewRegistry(t)
	f.Server.SeedSchema("transfer", 1, 2, sr.Schema{Schema: fromThenTo})
	f.Server.SeedSchema(":.east:transfer", 1, 2, sr.Schema{Schema: toThenFrom})
	f.Server.SeedSchema("local-value", 1, 1, batch)
	f.Server.SeedSchema(":.east:linked-value", 1, 1, batch)

	s := avro.Of[Batch](f.Client)
	serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "local"), aThenB).First, Transfer{From: "a", To: "b"})
	serdetest.Equal(t, serdetest.Decode(t, serdetest.Values(s, "linked"), aThenB).First, Transfer{From: "b", To: "a"})
}

// A registry that lacks the id in the topic's context answers from the default one.
func TestAnIDThatIsLateInItsContextIsNotTakenFromAnother(t *testing.T) {
	f := serdetest.NewRegistry(t)
	f.Server.SeedSchema("local-value", 1, 1, sr.Schema{Schema: fromThenTo})
	f.Server.SeedSchema(":.east:linked-value", 1, 7, sr.Schema{Schema: `"string"`})
	var asked atomic.Int64
	f.Server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/schemas/ids/1") && asked.Add(1) == 4 {
			f.Server.SeedSchema(":.east:linked-value", 2, 1, sr.Schema{Schema: toThenFrom})
		}
		return false
	})
	s := serdetest.Values(avro.Of[Transfer](serdetest.Connect(t, f.Server.URL())), "linked")
	serdetest.Equal(t, serdetest.Decode(t, s, aThenB), Transfer{From: "b", To: "a"})
}
