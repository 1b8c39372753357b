//go:build integration

package main

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func TestKafkaSinkPostgresStopsAtABadRecordOrSetsItAside(t *testing.T) {
	c, db := kafkatest.Real(t), dbtest.NewPostgres(t)
	topic := c.CreateTopic(t, "lines", 1)
	registry, err := schemaregistry.Connect(c.RegistryURL)
	if err != nil {
		t.Fatal(err)
	}
	id, err := registry.Register(topic+"-value", sr.Schema{Schema: `{"type":"record","name":"Line","fields":[{"name":"n","type":"long"}]}`})
	if err != nil {
		t.Fatal(err)
	}
	for key, value := range map[string][]byte{"good": binary.AppendVarint(binary.BigEndian.AppendUint32([]byte{0}, id), 7), "bad": []byte(`{"n":8}`)} {
		if err := c.Client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: value}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	args := on(c, "sink", "postgres", "--dsn", db.DSN, "--topic", topic, "--table", `Order "Lines"`, "--app-id", c.Prefix+"sink")
	weir(t, append(args, "--table", strings.Repeat("x", 64))...).wantExit(2, "keeps only 63")
	stopped := weir(t, args...).wantExit(1, "plain JSON", "--dead-letter-topic")

	p := weir(t, append(args, "--dead-letter-topic", c.Prefix+"dead")...)
	p.until("both records are dealt with", func() bool { return fmt.Sprint(db.Texts("SELECT next_offset::text FROM weir_sink_progress")) == "[2]" })
	p.stop()
	if got := fmt.Sprint(db.Texts(`SELECT record_key || n FROM "Order ""Lines"""`)); got != "[good7]" {
		t.Errorf("the table holds %s", got)
	}
	if said := stopped.output() + p.output(); strings.Contains(said, dbtest.Password) {
		t.Errorf("the password is in:\n%s", said)
	}
}
