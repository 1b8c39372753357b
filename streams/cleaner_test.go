//go:build integration

package streams_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaADiskIsKeptThoughTheCleanerHasRemovedItsLastRecord(t *testing.T) {
	const changelog = "app-counts-changelog"
	f, old := setup(t, 1), t.TempDir()
	f.config.TopicConfig = map[string]string{"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
	f.config.StateDir = old
	app := f.start(f.counting)
	app.counts(1)
	app.stop()
	written := f.read(changelog)
	last := written[len(written)-1].Offset

	f.config.StateDir = t.TempDir()
	app, n := f.start(f.counting), 1
	app.until("the record is cleaned away", func() bool {
		n++
		app.counts(n)
		return !slices.ContainsFunc(f.read(changelog), func(r *kgo.Record) bool { return r.Offset == last })
	})
	app.stop()

	f.config.StateDir = old
	f.start(f.counting).counts(n + 1)
	if f.rebuilds() > 0 {
		t.Error("the store was rebuilt")
	}
}

func TestKafkaAClaimOutlastsTheCleaner(t *testing.T) {
	const changelog = "shop-eu-totals-changelog"
	f := setup(t, 1)
	f.config.TopicConfig = map[string]string{"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
	shop, eu := f.neighbour("shop"), f.neighbour("shop-eu")
	app := shop.start(shop.countingIn("eu-totals"))
	app.ready()
	app.stop()
	kafkatest.Eventually(t, "the cleaner has been through the changelog", func() bool {
		f.send(changelog, "roll=1")
		records := f.read(changelog)
		return int64(len(records))+3 < records[len(records)-1].Offset
	})
	_ = eu.start(eu.countingIn("totals")).fails(changelog + `" belongs to app "` + f.Prefix + `shop"`)
}
