package clickhouse_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestWrongOptionsAreRefusedWithoutThePassword(t *testing.T) {
	registry, err := schemaregistry.Connect("http://localhost:8081")
	if err != nil {
		t.Fatal(err)
	}
	config := connect.Config{AppID: "app", Brokers: []string{"localhost:9092"}, Registry: registry, DeadLetterTopic: "dead"}
	const dsn = "http://weir:s3cret@localhost:8123/shop"
	for options, want := range map[*clickhouse.SinkOptions]string{
		{Topic: "in", Table: "t"}: "the DSN is empty",
		{DSN: "clickhouse://weir:s3cret@localhost:9000", Topic: "in", Table: "t"}: "HTTP interface",
		{DSN: "http://weir:s3cret%@localhost", Topic: "in", Table: "t"}:           "%XX",
		{DSN: "http://weir:12/s3cret@localhost", Topic: "in", Table: "t"}:         "%XX",
		{DSN: "http://weir:12#s3cret@localhost", Topic: "in", Table: "t"}:         "%XX",
		{DSN: "http://localhost/?password=s3cret%", Topic: "in", Table: "t"}:      "parameters",
		{DSN: dsn, Table: "t"}:                              "SinkOptions.Topic",
		{DSN: dsn, Topic: "dead", Table: "t"}:               "which the sink reads",
		{DSN: dsn, Topic: "in"}:                             "SinkOptions.Table",
		{DSN: dsn, Topic: "in", Table: "t", Mode: "upsert"}: `"append" or "mirror"`,
	} {
		_, err := clickhouse.NewSink(config, *options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v gives %v, want %q and no password", *options, err, want)
		}
	}
}
