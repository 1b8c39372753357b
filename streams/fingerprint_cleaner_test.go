//go:build integration

package streams_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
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
