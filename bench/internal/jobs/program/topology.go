package main

import (
	"strings"
	"time"

	"github.com/weirstreams/weir/bench/internal/jobs/schemas"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type (
	click = schemas.Click
	user  = schemas.User
	visit = schemas.Visit
)

var styles = map[string]func(job){
	"windows": func(j job) { countByMinute(j, kstream.GroupByKey(j.clicks(), "by-user")) },
	"join":    func(j job) { j.join(j.clicks(), j.users()) },

	"rekeyed-windows": func(j job) {
		// As in the peer, the count needs no value, so none is repartitioned.
		bare := kstream.MapValues(j.clicks(), func(string, click) (string, error) { return "", nil })
		countByMinute(j, kstream.GroupBy(kstream.WithValueSerde(bare, serde.String()), "by-user", serde.String(), userIn[string]))
	},
	"rekeyed-join": func(j job) { j.join(j.clicksByUser(), j.users()) },
	"regrouped-join": func(j job) {
		// A user has one profile, so the one that was added last is the group's.
		profiles := ktable.Aggregate(ktable.GroupBy(j.users(), "profiles-by-user", serde.String(), userIn[user]), "profiles",
			avro.Of[user](j.registry, avro.Schema(schemas.UserSchema)), func() user { return user{} },
			func(_ string, added, _ user) (user, error) { return added, nil },
			func(_ string, _, _ user) (user, error) { return user{}, nil })
		j.join(j.clicksByUser(), profiles)
	},
}

// A job is what the styles are built with.
type job struct {
	builder  *topology.Builder
	prefix   string
	registry *schemaregistry.Client
}

func (j job) clicks() topology.Stream[string, click] {
	return kstream.From(j.builder, topology.NewTopic(j.prefix+"clicks", serde.String(), avro.Of[click](j.registry, avro.Schema(schemas.ClickSchema))))
}

func (j job) users() topology.Table[string, user] {
	return ktable.From(j.builder, topology.NewTopic(j.prefix+"users", serde.String(), avro.Of[user](j.registry, avro.Schema(schemas.UserSchema))))
}

func (j job) clicksByUser() topology.Stream[string, click] {
	return kstream.Rekey(j.clicks(), serde.String(), userIn[click])
}

func userIn[V any](key string, _ V) (string, bool) {
	id, _, ok := strings.Cut(key, "/")
	return id, ok
}

func countByMinute[V any](j job, byUser kstream.Grouped[string, V]) {
	minutes := topology.Tumbling(time.Minute)
	counts := topology.NewTopic(j.prefix+"counts", topology.WindowedSerde(serde.String(), minutes), serde.Int64())
	ktable.To(kstream.Count(kstream.WindowBy(byUser, minutes, topology.Grace(10*time.Second)), "per-minute"), counts)
}

func (j job) join(clicks topology.Stream[string, click], users topology.Table[string, user]) {
	visits := topology.NewTopic(j.prefix+"visits", serde.String(), avro.Of[visit](j.registry, avro.Schema(schemas.VisitSchema)))
	kstream.To(kstream.JoinTable(clicks, users, "with-user", func(_ string, c click, u user) (visit, error) {
		return visit{Click: c, User: u}, nil
	}), visits)
}
