package streams_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var deadLetterAll = streams.FailurePolicy{Undecodable: streams.DeadLetter, UserError: streams.DeadLetter, Oversized: streams.DeadLetter}

// countThenRefuse counts and copies each record of "in" before a step that may
// fail on it.
func (f *fixture) countThenRefuse(b *topology.Builder) {
	records := kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), picky{serde.String()}))
	f.countByValue(records)
	writeText(f, kstream.Count(kstream.GroupByKey(records, "by-key"), "key-counts"), "by-key")
	kstream.To(records, f.topic("copies"))
	kstream.MapValues(records, func(_, v string) (string, error) {
		if v == "fatal" {
			panic("oh no")
		} else if strings.HasPrefix(v, "refused") {
			return "", errors.New("not this one")
		}
		return v, nil
	})
}

func lastHeader(r *kgo.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return "absent"
}

func TestKafkaRecordsThatAreLeftOutHaveNoEffectAndAreCounted(t *testing.T) {
	for action, outcome := range map[streams.FailureAction]string{streams.Skip: "skipped", streams.DeadLetter: "dead-lettered"} {
		t.Run(action.String(), func(t *testing.T) {
			f := setup(t, 1)
			f.CreateTopic(t, "copies", 1, "max.message.bytes=1000")
			f.config.OnFailure = streams.FailurePolicy{Undecodable: action, UserError: action, Oversized: action}
			bad := "k=garbage k=refused k=fatal k=" + strings.Repeat("v", 1000)
			f.send("in", strings.Fields("k=1 "+bad+" k=2")...)
			for range 2 {
				app := f.start(f.countThenRefuse)
				app.reaches("out", map[string]string{"1": "1", "2": "1"})
				app.reaches("by-key", map[string]string{"k": "2"})
				app.stop()
			}
			f.wantHistory("copies", "k=1 k=2")
			wantError(t, errors.New(f.log.String()), "it is garbage", `reason="undecodable, `+outcome+`" count=1`,
				`reason="user error, `+outcome, `reason="oversized, `+outcome+`" count=1`)
			if action == streams.DeadLetter {
				f.wantHistory("app-dead-letters", bad)
			} else if f.exists("app-dead-letters") {
				t.Error("a policy without dead letters made a topic for them")
			}
		})
	}
}

func TestKafkaADeadLetterHasTheRecordsBytesAndKafkaStreamsHeaders(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "rejects", 2, "message.timestamp.before.max.ms=3600000")
	f.config.OnFailure = streams.FailurePolicy{Undecodable: streams.DeadLetter, DeadLetterTopic: f.Prefix + "rejects"}
	old := time.Now().Add(-48 * time.Hour)
	f.send("in", "k=1")
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Value: []byte("garbage"), Timestamp: old, Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff}}}}})
	app := f.start(f.countThenRefuse)
	app.reaches("out", map[string]string{"1": "1"})
	app.stop()

	letters := f.read("rejects")
	if len(letters) != 1 || letters[0].Key != nil || string(letters[0].Value) != "garbage" || !letters[0].Attrs.IsTransactional() {
		t.Fatalf("the dead letters are %+v", letters)
	}
	for name, want := range map[string]string{
		"trace":                       "\xff",
		"__streams.errors.exception":  "*errors.errorString",
		"__streams.errors.message":    "cannot decode the value: it is garbage",
		"__streams.errors.stacktrace": "cannot decode the value: it is garbage",
		"__streams.errors.topic":      f.Prefix + "in",
		"__streams.errors.partition":  "0",
		"__streams.errors.offset":     "1",
		"__weir.errors.step":          fmt.Sprintf("From %q", f.Prefix+"in"),
		"__weir.errors.reason":        "undecodable",
		"__weir.errors.timestamp":     fmt.Sprint(old.UnixMilli()),
	} {
		if got := lastHeader(letters[0], name); got != want {
			t.Errorf("header %s is %q, want %q", name, got, want)
		}
	}
}

func TestKafkaADeadLetterTopicTooSmallForTheHeadersStopsTheAppUntilTheLimitIsRaised(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "app-dead-letters", 1, "max.message.bytes=600")
	f.config.OnFailure = deadLetterAll
	large := "k=refused" + strings.Repeat("v", 1800)
	f.send("in", "k=1", large, "k=2")
	_ = f.start(f.countThenRefuse).fails("offset 1: MapValues", "not this one", "dead letter cannot be written", "max.message.bytes is 600")
	f.wantHistory("copies", "k=1")

	f.set("app-dead-letters", "max.message.bytes", "4000")
	app := f.start(f.countThenRefuse)
	app.reaches("by-key", map[string]string{"k": "2"})
	app.stop()
	f.wantHistory("app-dead-letters", large)
}

func TestKafkaALongRunOfBadRecordsDrains(t *testing.T) {
	const bad = 100_000
	f := setup(t, 1)
	f.config.OnFailure = deadLetterAll
	f.send("in", append(slices.Repeat([]string{"k=refused", "k=garbage"}, bad/2), "k=1")...)
	app := f.start(f.countThenRefuse)
	app.reaches("by-key", map[string]string{"k": "1"})
	app.stop()
	letters := f.read("app-dead-letters")
	if len(letters) != bad || lastHeader(letters[bad-1], "__streams.errors.offset") != fmt.Sprint(bad-1) {
		t.Errorf("%d bad records gave %d dead letters", bad, len(letters))
	}
}

func TestKafkaADeadLetteredFamilyIsWrittenOnceTheLimitIsRaised(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "max.message.bytes=10000")
	f.config.OnFailure = streams.FailurePolicy{Oversized: streams.DeadLetter}
	define := func(b *topology.Builder) {
		grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "by-initial", serde.String(), func(k, _ string) (string, bool) { return k[:1], true })
		writeText(f, ktable.Collect(grouped, "lists"), "out")
	}
	big := strings.Repeat("v", 6000)
	f.send("in", "a1="+big, "b1="+big)
	app := f.start(define)
	want := map[string]string{"a": "[" + big + "]", "b": "[" + big + "]"}
	app.reaches("out", want)

	f.send("in", "a2="+big, "b2="+big, "c1=small")
	want["c"] = "[small]"
	app.reaches("out", want)
	f.send("in", "b1", "b2")
	delete(want, "b")
	app.reaches("out", want)
	app.stop()
	wantError(t, errors.New(f.table("app-dead-letters")["a"]), `key "a"`, "12004 bytes", "max.message.bytes is 10000", "raise that to 12132")

	f.set("out", "max.message.bytes", "12132")
	f.config.StateDir = t.TempDir()
	app = f.start(define)
	want["a"] = "[" + big + " " + big + "]"
	app.reaches("out", want)
	app.stop()
	if letters := f.read("app-dead-letters"); len(letters) != 2 {
		t.Errorf("two families gave %d dead letters", len(letters))
	}
}

func TestKafkaARegistryThatRefusesStopsTheAppWhateverThePolicy(t *testing.T) {
	f := setup(t, 1)
	f.config.OnFailure = deadLetterAll
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/schemas/") {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "[]")
	}))
	defer server.Close()
	registry, err := schemaregistry.Connect(server.URL)
	f.check(err)
	f.send("in", "k=\x00\x00\x00\x00\x07\x02x")
	err = f.start(func(b *topology.Builder) {
		f.countByValue(kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), avro.Of[string](registry))))
	}).fails("HTTP 403")
	if !errors.Is(err, serde.ErrMisconfigured) {
		t.Errorf("%v is no ErrMisconfigured", err)
	}
	f.wantHistory("app-dead-letters", "")
}

func TestKafkaATablesAggregateStopsTheAppWhateverThePolicy(t *testing.T) {
	f := setup(t, 1)
	f.config.OnFailure = deadLetterAll
	f.send("in", "k=v")
	_ = f.start(func(b *topology.Builder) {
		grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "all", serde.String(), func(_, v string) (string, bool) { return v, true })
		refuse := func(_, _, _ string) (string, error) { return "", errors.New("not this one") }
		ktable.To(ktable.Aggregate(grouped, "text", serde.String(), func() string { return "" }, refuse, refuse), f.topic("out"))
	}).fails("not this one", "OnFailure cannot apply")
	f.wantHistory("app-dead-letters", "")
}

func TestNewRefusesABadFailurePolicy(t *testing.T) {
	b := topology.New()
	(&fixture{Cluster: &kafkatest.Cluster{}}).counting(b)
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	refused := func(policy streams.FailurePolicy, words ...string) {
		t.Helper()
		_, err := streams.New(plan, streams.Config{AppID: "app", Brokers: []string{"127.0.0.1:1"}, OnFailure: policy})
		wantError(t, err, words...)
	}
	refused(streams.FailurePolicy{UserError: 3, Oversized: -1}, "OnFailure.UserError is 3", "OnFailure.Oversized is -1")
	for topic, why := range map[string]string{
		"in": "reads", "out": "writes", "app-counts-changelog": "writes", "app-by-value-repartition": "the topology", "app-meta": "meta topic", "no spaces": "must be",
	} {
		refused(streams.FailurePolicy{UserError: streams.DeadLetter, DeadLetterTopic: topic}, "DeadLetterTopic", topic, why)
	}
}

func TestFailureActionsAreReadAsTheyAreWritten(t *testing.T) {
	var got streams.FailureAction
	for _, want := range []streams.FailureAction{streams.DeadLetter, streams.Skip, streams.Stop} {
		text, _ := want.MarshalText()
		if err := got.UnmarshalText(text); err != nil || got != want {
			t.Errorf("%q is read as %v, %v", text, got, err)
		}
	}
	wantError(t, got.UnmarshalText([]byte("ignore")), "stop, skip and dead-letter")
}
