package main

import (
	"time"

	"github.com/weirstreams/weir/bench/internal/jobs/schemas"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type click struct {
	ClickID     int64  `avro:"clickId"`
	Page        string `avro:"page"`
	Device      string `avro:"device"`
	DwellMillis int32  `avro:"dwellMillis"`
}

type user struct {
	Name     string `avro:"name"`
	Country  string `avro:"country"`
	Revision int32  `avro:"revision"`
}

type visit struct {
	ClickID     int64  `avro:"clickId"`
	Page        string `avro:"page"`
	Device      string `avro:"device"`
	DwellMillis int32  `avro:"dwellMillis"`
	Name        string `avro:"name"`
	Country     string `avro:"country"`
	Revision    int32  `avro:"revision"`
}

var styles = map[string]func(b *topology.Builder, prefix string, registry *schemaregistry.Client){
	"windows": countByMinute,
	"join":    joinToUsers,
}

func countByMinute(b *topology.Builder, prefix string, registry *schemaregistry.Client) {
	minutes := topology.Tumbling(time.Minute)
	clicks := topology.NewTopic(prefix+"clicks", serde.String(), avro.Of[click](registry, avro.Schema(schemas.Click)))
	counts := topology.NewTopic(prefix+"counts", topology.WindowedSerde(serde.String(), minutes), serde.Int64())

	byUser := kstream.GroupByKey(kstream.From(b, clicks), "by-user")
	ktable.To(kstream.Count(kstream.WindowBy(byUser, minutes, topology.Grace(10*time.Second)), "per-minute"), counts)
}

func joinToUsers(b *topology.Builder, prefix string, registry *schemaregistry.Client) {
	clicks := topology.NewTopic(prefix+"clicks", serde.String(), avro.Of[click](registry, avro.Schema(schemas.Click)))
	users := topology.NewTopic(prefix+"users", serde.String(), avro.Of[user](registry, avro.Schema(schemas.User)))
	visits := topology.NewTopic(prefix+"visits", serde.String(), avro.Of[visit](registry, avro.Schema(schemas.Visit)))

	kstream.To(kstream.JoinTable(kstream.From(b, clicks), ktable.From(b, users), "with-user",
		func(_ string, c click, u user) (visit, error) {
			return visit{c.ClickID, c.Page, c.Device, c.DwellMillis, u.Name, u.Country, u.Revision}, nil
		}), visits)
}
