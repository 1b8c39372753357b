package streams_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// picky is a serde that cannot decode "garbage".
type picky struct{ serde.Serde[string] }

func (p picky) Decode(src []byte) (string, error) {
	if string(src) == "garbage" {
		return "", errors.New("it is garbage")
	}
	return p.Serde.Decode(src)
}

func TestKafkaABadRecordStopsTheAppJustBeforeItAndCanBeSkipped(t *testing.T) {
	for value, cause := range map[string]string{"garbage": "it is garbage", "refused": "not this one", "fatal": "panic: oh no"} {
		t.Run(value, func(t *testing.T) {
			f := setup(t, 1)
			define := func(b *topology.Builder) {
				records := kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), picky{serde.String()}))
				// The count has taken a record by the time that the next step fails on it.
				writeText(f, kstream.Count(kstream.GroupByKey(records, "by-key"), "counts"), "out")
				kstream.MapValues(records, func(_, v string) (string, error) {
					switch v {
					case "fatal":
						panic("oh no")
					case "refused":
						return "", errors.New("not this one")
					}
					return v, nil
				})
			}
			f.send("in", "k=1", "k=2", "k="+value, "k=4")
			for range 2 {
				err := f.start(define).fails(f.Prefix+`in" partition 0 offset 2`, cause, "--to-offset 3")
				if bad, ok := errors.AsType[*streams.RecordError](err); !ok || bad.Offset != 2 {
					t.Fatalf("%v is no RecordError for offset 2", err)
				}
				if got := f.table("out")["k"]; got != "2" {
					t.Fatalf("the committed count is %q, want 2", got)
				}
			}
			f.moveOffset("in", 3)
			app := f.start(define)
			app.reaches("out", map[string]string{"k": "3"})
			app.stop()
		})
	}
}

func TestKafkaASlowFunctionOnATableDoesNotHoldUpCommitsOrTheStop(t *testing.T) {
	f := setup(t, 1)
	var records []string
	for i := range 100_000 { // over a quarter of an hour of work
		records = append(records, fmt.Sprint(i, "=v"))
	}
	f.send("in", records...)
	app := f.start(func(b *topology.Builder) {
		ktable.To(ktable.MapValues(ktable.From(b, f.topic("in")), func(_, v string) (string, error) {
			time.Sleep(10 * time.Millisecond)
			return v, nil
		}), f.topic("out"))
	})
	app.logs("starting tasks")
	app.until("something is committed", func() bool { return len(f.read("out")) > 0 })
	app.stop()
}

func TestKafkaAFunctionThatFailsOnATableWithoutAStoreNamesItsRecord(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=1", "b=bad", "c=3")
	_ = f.start(func(b *topology.Builder) {
		ktable.To(ktable.MapValues(ktable.From(b, f.topic("in")), func(_, v string) (string, error) {
			_, err := strconv.Atoi(v)
			return v, err
		}), f.topic("out"))
	}).fails(`in" partition 0 offset 1: MapValues at failure_test.go`, `key "b"`, "--to-offset 2")
	f.wantHistory("out", "a=1")
}

func TestKafkaAStrangersRecordInAnInternalTopicStopsTheApp(t *testing.T) {
	for topic, words := range map[string]string{"app-by-value-repartition": "not in weir's format", "app-meta": "not in weir's format"} {
		t.Run(topic, func(t *testing.T) {
			f := setup(t, 1)
			app := f.start(f.counting)
			app.reaches("out", nil)
			app.stop()
			f.send(topic, "k=\x01\xff")
			_ = f.start(f.counting).fails(f.Prefix+topic+`" partition 0 offset`, words)
		})
	}
}

func TestKafkaAnOversizedOutputStopsTheAppUntilTheLimitIsRaised(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "max.message.bytes=10000")
	define := func(b *topology.Builder) {
		grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "all", serde.String(), func(_, _ string) (string, bool) { return "family", true })
		writeText(f, ktable.Collect(grouped, "lists"), "out")
	}
	big := strings.Repeat("v", 6000)
	f.send("in", "a="+big, "b="+big)
	err := f.start(define).fails(`key "family"`, "12009 bytes", "max.message.bytes is 10000")
	if _, ok := errors.AsType[*streams.KeyError](err); !ok {
		t.Errorf("%v is no KeyError", err)
	}

	f.set("out", "max.message.bytes", "20000")
	app := f.start(define)
	app.reaches("out", map[string]string{"family": "[" + big + " " + big + "]"})
	app.stop()
}

func TestKafkaManySmallOutputsFitASmallMessageLimit(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "max.message.bytes=2000")
	f.config.TopicConfig = map[string]string{"max.message.bytes": "2000"}
	f.config.ClientOptions = []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}
	var records []string
	want := map[string]string{}
	for i := range 300 {
		records, want[fmt.Sprintf("%0100d", i)] = append(records, fmt.Sprintf("k=%0100d", i)), "1"
	}
	f.send("in", records...)
	app := f.start(f.counting)
	app.reaches("out", want)
	app.stop()
}

func TestKafkaABatchThatUnpacksToTooMuchIsRefused(t *testing.T) {
	f := setup(t, 1)
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Value: make([]byte, 65<<20)}},
		kgo.ProducerBatchMaxBytes(70<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	_ = f.start(f.counting).fails(`in" partition 0 offset 0`, "kgo.MaxDecompressBatchBytes")

	f.config.ClientOptions = []kgo.Opt{kgo.MaxDecompressBatchBytes(70 << 20)}
	f.start(func(b *topology.Builder) {
		sizes := kstream.MapValues(kstream.From(b, f.topic("in")), func(_, v string) (string, error) { return fmt.Sprint(len(v) >> 20), nil })
		f.countByValue(kstream.WithValueSerde(sizes, serde.String()))
	}).reaches("out", map[string]string{"65": "1"})
}

func TestKafkaARegistryThatIsAwayIsWaitedFor(t *testing.T) {
	f := setup(t, 2)
	target, err := url.Parse(f.RegistryURL)
	f.check(err)
	var unavailable atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if unavailable.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer gate.Close()
	direct, err := schemaregistry.Connect(f.RegistryURL)
	f.check(err)
	gated, err := schemaregistry.Connect(gate.URL)
	f.check(err)

	// Each schema has an id of its own, which the app has to ask the registry about.
	sendAs := func(subject, schema string) {
		binder, _ := avro.Of[string](direct, avro.Schema(schema)).(serde.Binder[string])
		value, err := binder.Bind(serde.Binding{Topic: f.Prefix + subject}).Append(nil, "x")
		f.check(err)
		f.send("in", "a="+string(value), "b="+string(value), "c="+string(value))
	}
	app := f.start(func(b *topology.Builder) {
		f.countByValue(kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), avro.Of[string](gated))))
	})
	sendAs("first", `"string"`)
	app.reaches("out", map[string]string{"x": "3"})

	unavailable.Store(true)
	back := time.Now().Add(registryOutage)
	sendAs("second", `{"type": "string", "avro.java.string": "String"}`)
	app.logs("the Schema Registry")
	app.unready("waiting for the Schema Registry")
	app.until("the outage is over", func() bool { return time.Now().After(back) })
	if got := f.table("out")["x"]; got != "3" {
		t.Fatalf("the count went to %s without the registry", got)
	}
	unavailable.Store(false)
	app.reaches("out", map[string]string{"x": "6"})
	app.ready()

	unavailable.Store(true)
	sendAs("third", `{"type": "string", "note": "a third id"}`)
	before := strings.Count(f.log.String(), "the Schema Registry")
	app.until("it waits again", func() bool { return strings.Count(f.log.String(), "the Schema Registry") > before })
	app.stop()
}

func TestKafkaDroppedRecordsAreCountedInTheLog(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a", "b", "c=x")
	app := f.start(f.counting)
	app.until("the log counts two", func() bool {
		log := f.log.String() // a commit may fall between them
		return strings.Contains(log, `reason="null value" count=2`) || strings.Count(log, `reason="null value" count=1`) == 2
	})
	app.stop()
}
