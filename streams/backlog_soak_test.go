//go:build integration

package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// The load asks for a million answers a second, which is more than their reader takes.
func TestSoakUnreadAnswersLevelOffUnderRowsThatChangeTooFast(t *testing.T) {
	const rights, referrers, changes = 10, 500_000, 80
	f := setup(t, 1)
	f.CreateTopic(t, "rights", 1)
	lefts := make([]string, referrers)
	for i := range lefts {
		lefts[i] = fmt.Sprint(i, "=", i%rights)
	}
	change := func(value int) {
		var rows []string
		for right := range rights {
			rows = append(rows, fmt.Sprint(right, "=", value))
		}
		f.send("rights", rows...)
	}
	change(0)
	f.send("in", lefts...)
	app := f.start(func(b *topology.Builder) {
		ktable.To(ktable.ForeignKeyJoin(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("rights")), "fk",
			func(_, v string) (string, bool) { return v, true }, func(_, _, right string) (string, error) { return right, nil }), f.topic("out"))
	})
	app.until("it has caught up", func() bool { return app.Status().CaughtUp })

	var most int64
	pace := time.NewTicker(500 * time.Millisecond)
	defer pace.Stop()
	for value := 1; value <= changes; value++ {
		<-pace.C
		change(value)
		answers := traffic(app.Status(), "-answers-repartition")
		most = max(most, answers.Written-answers.Read)
	}
	if most > 5*referrers {
		t.Errorf("up to %d answers were unread, for %d rows", most, referrers)
	}
	app.until("it has caught up", func() bool { return f.drained() && app.Status().CaughtUp })
	app.stop()
	rows := f.table("out")
	for key, value := range rows {
		if value != fmt.Sprint(changes) {
			t.Fatalf("row %s has change %s of %d", key, value, changes)
		}
	}
	if len(rows) != referrers {
		t.Errorf("there are %d rows of %d", len(rows), referrers)
	}
}
