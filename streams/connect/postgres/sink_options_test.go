package postgres_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func TestNewSinkNamesTheWrongSetting(t *testing.T) {
	registry, err := schemaregistry.Connect("http://registry.invalid")
	if err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*connect.Config, *postgres.SinkOptions){
		"Config.Registry":            func(c *connect.Config, _ *postgres.SinkOptions) { c.Registry = nil },
		"SinkOptions.Topic":          func(_ *connect.Config, o *postgres.SinkOptions) { o.Topic = "" },
		"its name is empty":          func(_ *connect.Config, o *postgres.SinkOptions) { o.Table = "sales." },
		"its schema's name is empty": func(_ *connect.Config, o *postgres.SinkOptions) { o.Table = ".orders" },
		"has 64 bytes":               func(_ *connect.Config, o *postgres.SinkOptions) { o.Table = strings.Repeat("é", 32) },
		"has a NUL":                  func(_ *connect.Config, o *postgres.SinkOptions) { o.Table = "a\x00b" },
		"keep their progress":        func(_ *connect.Config, o *postgres.SinkOptions) { o.Table = "weir_sink_progress" },
		"the DSN cannot be read":     func(_ *connect.Config, o *postgres.SinkOptions) { o.DSN = "postgres://u:hunter2@db.invalid:port/" },
	} {
		config := connect.Config{AppID: "app", Brokers: []string{"kafka.invalid:9092"}, Registry: registry}
		options := postgres.SinkOptions{DSN: "postgres://u:hunter2@db.invalid/shop", Topic: "orders", Table: "orders"}
		spoil(&config, &options)
		if _, err := postgres.NewSink(config, options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
}
