package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func produceLines(t *testing.T, c *kafkatest.Cluster, lines, topic string, args ...string) *process {
	t.Helper()
	return weirReading(t, strings.NewReader(lines), on(c, append([]string{"produce", "--topic", topic}, args...)...)...)
}

func produceRaw(t *testing.T, c *kafkatest.Cluster, records ...*kgo.Record) {
	t.Helper()
	if err := c.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func producedRecords(t *testing.T, c *kafkatest.Cluster, topic string, n int) (records []*kgo.Record) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	kafkatest.Eventually(t, "the records have come", func() bool {
		records = append(records, client.PollFetches(nil).Records()...) //nolint:staticcheck // a nil context polls without waiting
		return len(records) >= n
	})
	return records
}

func TestProduceCreatesATopicAndThenFollowsIt(t *testing.T) {
	c := kafkatest.Fake(t)
	produceLines(t, c, `{"id":10,"total":1.50}`+"\n"+`{"id":9,"total":2,"note":"x"}`, "orders", "--key", "id").
		wantExit(0, `Created topic "orders" with 4 partitions, compacted`, "Inferred", "Wrote 2 rows")
	produceLines(t, c, `{"id":2,"total":3}`+"\n"+`{"id":3,"total":3}`, "orders", "--key", "id", "--json").wantExit(0, `"records": 2`, `"created": false`)
	produceLines(t, c, `{"id":3}`, "orders", "--key", "id", "--delete").wantExit(0, "1 tombstone")
	produceLines(t, c, `{"id":4,"total":1}`+"\n"+`{"id":5,"totl":1}`, "orders", "--key", "id").wantExit(1, "line 2", `did you mean "total"?`, "nothing was written")
	consumeWants(t, c, "orders --latest", `{"key":2,"value":{"id":2,"total":3.00,"note":null}}
{"key":9,"value":{"id":9,"total":2.00,"note":"x"}}
{"key":10,"value":{"id":10,"total":1.50,"note":null}}`)

	produceLines(t, c, `{"id":1}`, "order", "--key", "id").wantExit(2, `did you mean "orders"?`, "--create")
	produceLines(t, c, `{"id":1}`, "order", "--key", "id", "--create").wantExit(0, "Created")
}

func TestProduceKeepsEventsOutOfCompactedTopics(t *testing.T) {
	c := kafkatest.Fake(t)
	produceLines(t, c, `{"id":1}`, "clicks", "--key", "id", "--events").wantExit(0, "not compacted")
	produceLines(t, c, `{"id":1}`, "clicks", "--key", "id", "--events", "--json").wantExit(0, `"compacted": false`)

	produceLines(t, c, `{"id":1}`, "users", "--key", "id").wantExit(0, "keeps each key's last record")
	produceLines(t, c, `{"id":2}`, "users", "--key", "id", "--events").wantExit(1, `"users" is compacted`, "leave out --events")
	consumeWants(t, c, "users", `{"key":1,"value":{"id":1}}`)
}

func TestProduceChangesNothingIfALineIsBad(t *testing.T) {
	c := kafkatest.Fake(t)
	for line, want := range map[string]string{
		`{"id":`:      "middle of a value",
		`{"ID":2}`:    `did you mean "ID"?`,
		`{"id":null}`: "is null",
		`[{"id":2}]`:  "jq -c",
		`{"id":2,"s":"` + strings.Repeat("x", 2<<20) + `"}`: "max.message.bytes",
	} {
		produceLines(t, c, "{\"id\":1}\n"+line, "fresh", "--key", "id").wantExit(1, "line 2", want)
	}
	produceLines(t, c, `{"id":1}`, "fresh").wantExit(1, "add --key")
	produceLines(t, c, "", "fresh", "--schema", kafkatest.WriteFile(t, "s.avsc", "{\n,}")).wantExit(2, "line 2")

	input, feed := io.Pipe()
	p := weirReading(t, input, on(c, "produce", "--topic", "fresh", "--key", "id")...)
	// More than a pipe holds, so the command is reading by the time that this returns.
	if _, err := io.WriteString(feed, strings.Repeat("{\"id\":1}\n", 50_000)); err != nil {
		t.Fatal(err)
	}
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.until("it has given up", func() bool { return strings.Contains(p.output(), "nothing was written") })
	feed.Close()
	p.wantExit(1)

	registry, _ := sr.NewClient(sr.URLs(c.RegistryURL))
	subjects, errSubjects := registry.Subjects(t.Context())
	if topics, err := c.Admin.ListTopics(t.Context()); len(topics)+len(subjects) > 0 || err != nil || errSubjects != nil {
		t.Errorf("there are topics %v and subjects %v (%v, %v)", topics.Names(), subjects, err, errSubjects)
	}
}

func TestProduceSpellsKeysAsTheTopicDoes(t *testing.T) {
	c := kafkatest.Fake(t)
	for name, k := range map[string]struct{ there, flags, want string }{
		"text":      {"abc", "--key id", "7"},
		"quoted":    {`"abc"`, "--key id", `"7"`},
		"object":    {`{"id": 1}`, "--key id", `{"id": 7}`},
		"composite": {`{"region":"us","id":1}`, "--key id,region", `{"region":"eu","id":7}`},
		"int":       {"\x00\x00\x00\x01", "--key id --key-format int", "\x00\x00\x00\x07"},
	} {
		topic := c.CreateTopic(t, name, 1)
		produceRaw(t, c, &kgo.Record{Topic: topic, Key: []byte(k.there), Value: []byte("{}")})
		produceLines(t, c, `{"id": 7, "region": "eu"}`, topic, strings.Fields(k.flags)...).wantExit(0, "as JSON")
		if got := producedRecords(t, c, topic, 2)[1]; string(got.Key) != k.want || string(got.Value) != `{"id":7,"region":"eu"}` {
			t.Errorf("%s: got %q = %q, want the key %q", name, got.Key, got.Value, k.want)
		}
	}
}

func TestProducePlacesKeysAsJavaDoes(t *testing.T) {
	c := kafkatest.Fake(t)
	produceLines(t, c, `{"k":"21"}`+"\n"+`{"k":"foobar"}`, "placed", "--key", "k", "--format", "json", "--partitions", "7").wantExit(0)
	murmur2 := map[string]int32{"21": -973932308, "foobar": -790332482}
	for _, r := range producedRecords(t, c, "placed", 2) {
		if want := murmur2[string(r.Key)] & 0x7fffffff % 7; r.Partition != want {
			t.Errorf("key %s is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
}

func TestProduceHoldsRowsToAJSONSchema(t *testing.T) {
	c := kafkatest.Fake(t)
	registry, _ := sr.NewClient(sr.URLs(c.RegistryURL))
	if _, err := registry.CreateSchema(t.Context(), "ruled-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"required": ["name"]}`}); err != nil {
		t.Fatal(err)
	}
	produceLines(t, c, `{"id":1}`, "ruled", "--key", "id").wantExit(1, "line 1", "name")
	produceLines(t, c, `{"id":1,"name":"a"}`, "ruled", "--key", "id").wantExit(0)
	if got, want := string(producedRecords(t, c, "ruled", 1)[0].Value), "\x00\x00\x00\x00\x01"+`{"id":1,"name":"a"}`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProduceSpellsAKeyAlikeInATopicsFirstFileAndItsNext(t *testing.T) {
	c := kafkatest.Fake(t)
	const row = `{"id": 12.0, "size": 1.50, "name": "\u00e9 \"<\""}`
	for i, k := range []struct{ fields, want string }{
		{"id", `"12"`},
		{"size", `"1.5"`},
		{"id,size,name", `{"id":12,"size":1.5,"name":"é \"<\""}`},
	} {
		topic := c.CreateTopic(t, strconv.Itoa(i), 1)
		for range 2 {
			produceLines(t, c, row, topic, "--key", k.fields, "--format", "json").wantExit(0)
		}
		consumeWants(t, c, topic+" --latest", `{"key":`+k.want+`,"value":{"id":12.0,"size":1.50,"name":"\u00e9 \"<\""}}`)
	}
}
