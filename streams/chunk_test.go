package streams_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// resized grows a text by n bytes that do not compress, or for a negative n cuts
// it to -n.
func resized(text []byte, n int) []byte {
	if n < 0 {
		return text[:-n]
	}
	added := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(len(text))}).Read(added)
	return append(text, added...)
}

func summary(text []byte) string { return fmt.Sprint(len(text), " ", crc32.ChecksumIEEE(text)) }

// resizing keeps a text for each key of "in", whose records resize it, and writes
// only its summary to "out".
func (f *fixture) resizing(b *topology.Builder) {
	texts := kstream.Aggregate(kstream.GroupByKey(kstream.From(b, f.topic("in")), "by-key"), "texts", serde.Bytes(),
		func() []byte { return nil },
		func(_, size string, text []byte) ([]byte, error) {
			n, err := strconv.Atoi(size)
			return resized(text, n), err
		})
	writeText(f, ktable.MapValues(texts, func(_ string, text []byte) (string, error) { return summary(text), nil }), "out")
}

// resize runs the app over some more records of key "k", and returns its text.
func (f *fixture) resize(text []byte, sizes ...int) []byte {
	f.t.Helper()
	app := f.start(f.resizing)
	for _, n := range sizes {
		text = resized(text, n)
		f.send("in", fmt.Sprint("k=", n))
		app.reaches("out", map[string]string{"k": summary(text)})
	}
	app.stop()
	return text
}

func TestKafkaAnAggregateMayOutgrowItsChangelogsMessageLimit(t *testing.T) {
	const changelog = "app-texts-changelog"
	f := setup(t, 1)
	f.config.TopicConfig = map[string]string{"max.message.bytes": "1048588"}
	text := f.resize(nil, 700_000, 700_000, 2_000_000)

	f.config.StateDir = t.TempDir()
	text = f.resize(text, 1)

	f.config.TopicConfig = nil
	f.set(changelog, "max.message.bytes", "2000")
	text = f.resize(text, -50_000, -30_000)

	f.config.StateDir = t.TempDir()
	f.resize(text, 1, -10)
	if rows := len(f.table(changelog)); rows != 1 {
		t.Errorf("the changelog holds %d rows for one small value", rows)
	}
}
