package streams_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaAForeignKeyJoinFollowsBothSidesAcrossARestart(t *testing.T) {
	f := setup(t, 3)
	f.CreateTopic(t, "owners", 2)
	define := func(b *topology.Builder) {
		ktable.To(ktable.ForeignKeyJoin(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("owners")), "owned", groupOf,
			func(_, _, owner string) (string, error) { return owner, nil }), f.topic("out"))
	}
	var rows []string
	want := map[string]string{}
	for i := range 600 {
		rows, want[fmt.Sprint(i)] = append(rows, fmt.Sprint(i, "=g1")), "old"
	}
	f.send("in", rows...)
	f.send("owners", "g=old", "h=other")
	app := f.start(define)
	app.reaches("out", want)
	app.stop()

	f.send("in", "0=h1", "1=_1")
	f.send("owners", "g=new")
	for key := range want {
		want[key] = "new"
	}
	want["0"] = "other"
	delete(want, "1")
	app = f.start(define)
	app.reaches("out", want)
	app.stop()
}
