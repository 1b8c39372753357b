package postgres

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

func TestACheckpointOfFormat1KeepsAllThatItHolds(t *testing.T) {
	const text = `{"format":1,"owner":"A","mode":"stream","database":"7/5","lsn":900,"tables":{"t":{"topic":"t","topicId":"x","partitions":3,` +
		`"relation":16400,"membership":16500,"key":["id"],"keySchema":1,"valueSchema":2,"position":{"lsn":800,"ordinal":2},"after":["70"],` +
		`"parts":[{"snapshot":"5:9:5","lsn":850},{"after":["40"],"snapshot":"9:9:","lsn":880}]}}}`
	c, err := decodeCheckpoint("c", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(c); string(again) != text || c.needed() != 800 {
		t.Errorf("it needs %v, and is written as %s", c.needed(), again)
	}
	for bad, want := range map[string]string{
		`{"format":2,"tables":[]}`: "run a newer release", `{"format":1}`: "not a source's", `{"format":1,"tables":{"t":null}}`: "not a source's", "": "not a source's",
	} {
		if _, err := decodeCheckpoint("c", []byte(bad)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

func TestSlotNamesLastAndDiffer(t *testing.T) {
	if got := slotName("shop_1") + " " + slotName("source-postgres"); got != "weir_shop_1 weir_source_postgres_881f5af4" {
		t.Errorf("the names are %s", got)
	}
	seen := map[string]bool{}
	for _, id := range []string{"a_b", "a-b", "a.b", "A_b", strings.Repeat("a", 200), strings.Repeat("a", 201)} {
		name := slotName(id)
		if seen[name] || len(name) > 63 {
			t.Errorf("%s is named %s", id, name)
		}
		seen[name] = true
	}
}

func TestADSNWhosePasswordWouldBeTakenForAnAddressIsRefused(t *testing.T) {
	for _, password := range []string{"a@s3cret", "12/s3cret", "a@s3cret/b", "a@s3cret?b=c"} {
		if _, err := parseDSN("postgres://app:"+password+"@127.0.0.1/shop", "a"); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v", password, err)
		}
	}
	for _, dsn := range []string{"postgres://app:a%40b%2Fc@127.0.0.1/shop", "host=127.0.0.1 password=a@b/c"} {
		if config, err := parseDSN(dsn, "a"); err != nil || config.Password != "a@b/c" {
			t.Errorf("%s gives %v", dsn, err)
		}
	}
}

func TestDeadLettersCountTowardsTheSizeOfABatch(t *testing.T) {
	e := &encoder{columns: []pgavro.Column{{Name: "note"}}, deadLetters: link.Output{Topic: kafka.Topic{Name: "dead"}, Limit: 1 << 20}}
	var b batch
	if err := e.reject(&b, [][]byte{bytes.Repeat([]byte("x"), 5000)}, "undecodable", io.EOF); err != nil || len(b.bytes) < 5000 {
		t.Errorf("the batch has %d bytes: %v", len(b.bytes), err)
	}
}
