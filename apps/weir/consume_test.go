package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// consumeWants takes a topic's name and any flags in one string.
func consumeWants(t *testing.T, c *kafkatest.Cluster, call, want string) {
	t.Helper()
	if got := weir(t, on(c, strings.Fields("consume --topic "+call)...)...).wantExit(0).stdout.String(); got != want+"\n" {
		t.Errorf("consume %s prints\n%swant\n%s", call, got, want)
	}
}

func TestConsumeGivesWhatProduceCanWriteBack(t *testing.T) {
	c := kafkatest.Fake(t)
	topic, at := c.CreateTopic(t, "source", 1), time.Date(2020, 1, 2, 3, 4, 5, 6e6, time.UTC)
	produceRaw(t, c,
		&kgo.Record{Topic: topic, Timestamp: at, Key: []byte("007"), Value: []byte("{\n\"n\": 9007199254740993.10}"), Headers: []kgo.RecordHeader{
			{Key: "a", Value: []byte("x")}, {Key: "a", Value: []byte{0xff}}, {Key: "b"},
		}},
		&kgo.Record{Topic: topic, Timestamp: at, Key: []byte{}, Value: []byte("null")},
		&kgo.Record{Topic: topic, Timestamp: at, Value: []byte("[]")},
		&kgo.Record{Topic: topic, Timestamp: at, Key: []byte(`{"id":1}`)})
	const lines = `{"key":"007","value":{"n":9007199254740993.10},"headers":[{"key":"a","value":"x"},{"key":"a","base64":"/w=="},{"key":"b","value":null}],"partition":0,"offset":0,"time":"2020-01-02T03:04:05.006Z"}
{"key":"","value":null,"tombstone":false,"partition":0,"offset":1,"time":"2020-01-02T03:04:05.006Z"}
{"key":null,"value":[],"partition":0,"offset":2,"time":"2020-01-02T03:04:05.006Z"}
{"key":{"id":1},"value":null,"partition":0,"offset":3,"time":"2020-01-02T03:04:05.006Z"}`
	consumeWants(t, c, topic+" --meta", lines)
	produceLines(t, c, lines, "copy", "--format", "json", "--partitions", "1").wantExit(0, "not compacted", "3 rows and 1 tombstone")
	consumeWants(t, c, "copy --meta", lines)
	consumeWants(t, c, "copy --values -n 1", `{"n":9007199254740993.10}`)
	weir(t, on(c, "consume", "--topic", "copy", "--latest")...).wantExit(0, "no key are not in the table (1)")
	weir(t, on(c, "consume", "--topic", "copi")...).wantExit(2, `did you mean "copy"?`)
}

func TestConsumeShowsOnlyCommittedRecordsAndNamesBadOnes(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "mixed", 1)
	follower := weir(t, on(c, "consume", "--topic", topic, "--values", "--follow")...)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID("t"), kgo.DefaultProduceTopic(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for _, value := range []string{"0", "1"} {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		producer.ProduceSync(t.Context(), kgo.StringRecord(value))
		if err := producer.EndTransaction(t.Context(), value == "1"); err != nil {
			t.Fatal(err)
		}
	}
	consumeWants(t, c, topic+" --values", "1")
	follower.until("it shows the commit", func() bool { return follower.stdout.String() == "1\n" })
	follower.stop()

	produceRaw(t, c, &kgo.Record{Topic: topic, Value: []byte("junk")}, &kgo.Record{Topic: topic, Value: []byte("2")})
	weir(t, on(c, "consume", "--topic", topic, "--values")...).wantExit(1, "1\n2\n", "partition 0 offset 4", "1 of 3 records")
}

func TestConsumeEndsQuietlyAtAClosedPipe(t *testing.T) {
	c := kafkatest.Fake(t)
	produceLines(t, c, `{"id":1}`, "orders", "--key", "id").wantExit(0)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, on(c, "consume", "--topic", "orders", "--follow")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, writer, &stderr
	if err := cmd.Run(); err != nil || stderr.Len() > 0 {
		t.Errorf("it ends with %v, and says %q", err, stderr.String())
	}
}
