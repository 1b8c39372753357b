//go:build integration && unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

func TestKafkaDescribeDoctorAndResetKnowConnectors(t *testing.T) {
	c, db, house := kafkatest.Real(t), dbtest.NewPostgres(t), dbtest.NewClickHouse(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2); CREATE TABLE lines (id int PRIMARY KEY, n numeric(5,2))")
	topic := c.Prefix + "orders"
	ask := func(command, id string, flags ...string) *process {
		return weir(t, append(on(c, command, "--app-id", c.Prefix+id), flags...)...)
	}
	await := func(p *process, id, what string, holds func(admin.Description) bool) {
		t.Helper()
		p.until(what, func() bool {
			asked := ask("describe", id, "--json")
			return asked.exitCode() == 0 && holds(decodeReport[admin.Description](asked))
		})
	}
	startSource := func() *process {
		return weir(t, on(c, "source", "postgres", "--dsn", db.DSN, "--tables", "orders,lines", "--prefix", c.Prefix, "--app-id", c.Prefix+"source")...)
	}
	awaitStates := func(p *process, states string) {
		t.Helper()
		await(p, "source", "the tables are "+states, func(d admin.Description) bool {
			return len(d.Source.Tables) == 2 && d.Source.Tables[0].State+" and "+d.Source.Tables[1].State == states
		})
	}
	source := startSource()
	awaitStates(source, "following and following")

	ask("describe", "source").wantExit(0, "(postgres-source)", "mode: stream, slot: weir", "last checkpoint: 2", topic, "following")
	ask("doctor", "source").wantExit(0, "(postgres-source, topics: 3)", "too few to replicate", "Passed")
	ask("describe", "suorce").wantExit(2, `did you mean "`+c.Prefix+`source"?`)
	ask("reset", "source", "--generation", "2", "--yes").wantExit(1, "is a connector")

	db.Exec("INSERT INTO lines VALUES (1, 'NaN')")
	awaitStates(source, "parked and following")
	ask("doctor", "source").wantExit(1, `Table "lines" is parked`, "NaN")
	ask("describe", "source").wantExit(0, "parked: ", "NaN")
	ask("doctor", "source", "--dsn", db.DSN).wantExit(1, "at risk: 1, not checked: 0")
	source.stop()
	if d := decodeReport[admin.Description](ask("describe", "source", "--json").wantExit(0)); d.Source.Tables[1].State != "stopped" {
		t.Errorf("a source that has stopped is described as %+v", d.Source)
	}
	ask("doctor", "source", "--dsn", db.DSN).wantExit(1, "keeps the server's log")
	kafkatest.Eventually(t, "the slot is free", func() bool { return len(db.Texts("SELECT slot_name FROM pg_replication_slots WHERE active")) == 0 })
	db.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots", "CREATE DATABASE other")
	ask("doctor", "source", "--dsn", db.DSN).wantExit(1, "is gone", "reloads every table")
	for _, other := range []string{house.DSN, strings.Replace(db.DSN, "/postgres?", "/other?", 1)} {
		ask("doctor", "source", "--dsn", other).wantExit(1, "keeps the server's log", "give the DSN of its database")
	}

	db.Exec("DELETE FROM lines")
	ask("reset", "source").wantExit(2, "table orders", "add --yes")
	ask("reset", "source", "--dry-run").wantExit(0, "nothing was changed")
	ask("describe", "source").wantExit(0, "mode: stream")
	if done := decodeReport[connectorReset](ask("reset", "source", "--yes", "--json").wantExit(0)); !done.Done || !slices.Contains(done.Keep, topic) {
		t.Errorf("the report is %+v", done)
	}
	ask("describe", "source").wantExit(0, "mode: none")
	source = startSource()
	awaitStates(source, "following and following")

	for _, sink := range []struct {
		kind, dsn, otherDSN string
		count               func() []string
	}{
		{"postgres", db.DSN, house.DSN, func() []string { return db.Texts("SELECT count(*)::text FROM copy") }},
		{"clickhouse", house.DSN, db.DSN, func() []string { return house.Texts("SELECT count() FROM copy") }},
	} {
		id := sink.kind
		wantRows := func(n string) {
			t.Helper()
			if got := strings.Join(sink.count(), ""); got != n {
				t.Fatalf("the table of sink %s has %s rows, want %s", id, got, n)
			}
		}
		fill := func() *process {
			t.Helper()
			p := weir(t, on(c, "sink", sink.kind, "--dsn", sink.dsn, "--topic", topic, "--table", "copy", "--app-id", c.Prefix+id)...)
			await(p, id, "the sink has caught up", func(d admin.Description) bool {
				return d.Sink != nil && d.Sink.Table == "copy" && d.Sink.Topic == topic && d.Lag == 0
			})
			wantRows("2")
			return p
		}
		p := fill()
		ask("describe", id).wantExit(0, fmt.Sprintf("(%s-sink)", id), "members: 1, lag: 0", "table: copy, topic: "+topic)
		ask("doctor", id).wantExit(0, fmt.Sprintf("(%s-sink, topics: 1)", id), "Passed")
		ask("reset", id, "--yes", "--dsn", sink.dsn).wantExit(1, "is running")
		p.stop()

		ask("reset", id, "--wait", "1m", "--dry-run").wantExit(0, "To empty", "table copy")
		ask("reset", id, "--yes").wantExit(2, "add --dsn")
		ask("reset", id, "--yes", "--dsn", sink.otherDSN).wantExit(2, "the one that the sink runs with")
		ask("reset", id, "--dsn", sink.dsn).wantExit(2, "table copy", "add --yes")
		ask("reset", "nobody", "--yes", "--dsn", sink.dsn).wantExit(1, "check")
		wantRows("2")
		ask("reset", id, "--yes", "--dsn", sink.dsn).wantExit(0, "is reset")
		wantRows("0")
		fill().stop()

		c.AwaitEmptyGroup(t, c.Prefix+id)
		if _, err := c.Admin.DeleteGroup(t.Context(), c.Prefix+id); err != nil { // as when its offsets expire
			t.Fatal(err)
		}
		ask("reset", id, "--yes").wantExit(2, "whose group has expired, add --dsn")
		ask("reset", id, "--yes", "--dsn", sink.dsn).wantExit(0, "is reset")
		wantRows("0")
	}
}
