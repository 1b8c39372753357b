package postgres

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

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
