package schemaregistry_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// answerFirst gives one answer to the first requests whose paths have a prefix.
func answerFirst(f *serdetest.Registry, requests int64, prefix string, status int, body string) {
	var seen atomic.Int64
	f.Server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, prefix) || seen.Add(1) > requests {
			return false
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	})
}

const noSuchSchema = `{"error_code":40403,"message":"Schema not found"}`

func TestAReplicaThatIsLateFailsNoRecord(t *testing.T) {
	for name, disturb := range map[string]func(*serdetest.Registry){
		"id":              func(f *serdetest.Registry) { answerFirst(f, 12, "/schemas/ids/", 404, noSuchSchema) },
		"reference":       func(f *serdetest.Registry) { answerFirst(f, 3, "/subjects/transfer/", 404, noSuchSchema) },
		"empty schema":    func(f *serdetest.Registry) { answerFirst(f, 3, "/schemas/ids/", 200, "{}") },
		"empty check":     func(f *serdetest.Registry) { answerFirst(f, 1, "/subjects/t-value/", 200, "{}") },
		"empty reference": func(f *serdetest.Registry) { answerFirst(f, 1, "/subjects/transfer/", 200, "{}") },
	} {
		t.Run(name, func(t *testing.T) {
			f := serdetest.NewRegistry(t)
			f.Server.SeedSchema("transfer", 1, 2, sr.Schema{Schema: fromThenTo})
			f.Server.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `"Transfer"`, References: []sr.SchemaReference{{Name: "Transfer", Subject: "transfer", Version: 1}}})
			disturb(f)
			s := serdetest.Values(avro.Of[Transfer](serdetest.Connect(t, f.Server.URL())), "t")
			serdetest.NoError(t, serdetest.Check(t, s))
			serdetest.Equal(t, serdetest.Decode(t, s, aThenB), Transfer{From: "a", To: "b"})
		})
	}
}

func TestAnEmptyAnswerGivesNoIDToWriteWith(t *testing.T) {
	for _, path := range []string{"/subjects/t-key", "/subjects/t-key/versions"} {
		f := serdetest.NewRegistry(t)
		answerFirst(f, 1, path, 200, "{}")
		s := serdetest.Keys(avro.Of[string](f.Client), "t")
		serdetest.Unavailable(t, serdetest.ErrOf(s.Append(nil, "a")), "empty")
		serdetest.Equal(t, string(serdetest.Encode(t, s, "a")), "\x00\x00\x00\x00\x01\x02a")
	}
}

// A proxy may answer for a registry that is restarting.
func TestAStrangeAnswerFromAKnownRegistryIsWaitedOut(t *testing.T) {
	for _, status := range []int64{200, 404} {
		f := serdetest.NewRegistry(t)
		s, src := serdetest.Keys(avro.Of[string](f.Client), "t"), f.Produce(`"string"`, "a")
		serdetest.NoError(t, serdetest.Check(t, s))

		f.Status.Store(status)
		serdetest.Unavailable(t, serdetest.ErrOf(s.Decode(src)), "does not answer like a schema registry")
		f.Status.Store(0)
		serdetest.Equal(t, serdetest.Decode(t, s, src), "a")
	}
}

func TestTheURLThatAnswersIsUsedFromThenOn(t *testing.T) {
	for name, disturb := range map[string]func(*testing.T, *serdetest.Registry){
		"503":    func(_ *testing.T, f *serdetest.Registry) { f.Status.Store(503) },
		"404":    func(_ *testing.T, f *serdetest.Registry) { f.Status.Store(404) },
		"empty":  func(_ *testing.T, f *serdetest.Registry) { answerFirst(f, 1000, "/", 200, "{}") },
		"silent": func(t *testing.T, f *serdetest.Registry) { release := hold(f); t.Cleanup(func() { close(release) }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := serdetest.NewRegistry(t), serdetest.NewRegistry(t)
			disturb(t, first)
			client := serdetest.Connect(t, first.Server.URL()+","+second.Server.URL(), schemaregistry.Timeout(time.Second))
			s := serdetest.Keys(avro.Of[string](client), "t")

			serdetest.NoError(t, serdetest.Check(t, s))
			serdetest.Equal(t, serdetest.Decode(t, s, second.Produce(`{"type":"string","by":"another"}`, "a")), "a")
			serdetest.Equal(t, serdetest.Decode(t, s, serdetest.Encode(t, s, "b")), "b")
			serdetest.Equal(t, first.Requests.Load(), 1)
		})
	}
}

func TestTheFirstURLServesAgainWhenTheSecondFails(t *testing.T) {
	first, second := serdetest.NewRegistry(t), serdetest.NewRegistry(t)
	own, err := sr.NewClient(sr.URLs(first.Server.URL(), second.Server.URL()))
	serdetest.NoError(t, err)
	s := serdetest.Keys(avro.Of[string](schemaregistry.New(own)), "t")

	first.Status.Store(503)
	serdetest.NoError(t, serdetest.Check(t, s))
	second.Status.Store(503)
	serdetest.Unavailable(t, serdetest.Check(t, s), first.Server.URL(), second.Server.URL())
	first.Status.Store(0)
	serdetest.NoError(t, serdetest.Check(t, s))
}

func TestAReferenceThatIsRestoredIsFound(t *testing.T) {
	f := serdetest.NewRegistry(t)
	f.Server.SeedSchema("transfer", 1, 2, sr.Schema{Schema: fromThenTo})
	f.Server.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `"Transfer"`, References: []sr.SchemaReference{{Name: "Transfer", Subject: "transfer", Version: 1}}})
	answerFirst(f, 1, "/subjects/transfer/", http.StatusNotFound, noSuchSchema)
	s := serdetest.Values(avro.Of[Transfer](f.Client), "t")
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Decode(aThenB)), `"transfer"`, "restore it")
	serdetest.Equal(t, serdetest.Decode(t, s, aThenB), Transfer{From: "a", To: "b"})
}

func TestAnIDThatOneURLKeepsLackingIsAskedOfTheOthers(t *testing.T) {
	stuck, current := serdetest.NewRegistry(t), serdetest.NewRegistry(t)
	client := serdetest.Connect(t, stuck.Server.URL()+","+current.Server.URL(), schemaregistry.ReplicaLag(0))
	serdetest.Equal(t, serdetest.Decode(t, avro.Of[string](client), current.Produce(`"string"`, "a")), "a")
}
