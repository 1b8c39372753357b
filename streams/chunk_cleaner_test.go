//go:build integration

package streams_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaChunksOutliveTheLogCleaner(t *testing.T) {
	const changelog = "app-texts-changelog"
	f := setup(t, 1)
	f.config.TopicConfig = map[string]string{"max.message.bytes": "10000", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
	text := f.resize(nil, 30_000)
	stale := f.config.StateDir

	f.config.StateDir = t.TempDir()
	text = f.resize(text, 200_000, -10, 100_000, -45_000)
	kafkatest.Eventually(t, "the cleaner has left one record of each key", func() bool {
		f.send(changelog, "roll") // only closed segments are cleaned, and only a write closes one
		seen := map[string]bool{}
		for _, r := range f.read(changelog) {
			if seen[string(r.Key)] && string(r.Key) != "roll" {
				return false
			}
			seen[string(r.Key)] = true
		}
		return true
	})

	for _, dir := range []string{stale, t.TempDir()} {
		f.config.StateDir = dir
		text = f.resize(text, 1)
	}
}
