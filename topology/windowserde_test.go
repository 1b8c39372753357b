package topology_test

import (
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

var secondWindow = topology.Windowed[string]{Key: "k", Start: time.UnixMilli(256).UTC(), End: time.UnixMilli(512).UTC()}

func TestWindowedKeysAreWrittenAndPlacedAsInKafkaStreams(t *testing.T) {
	for want, windows := range map[string]topology.Windows{
		"6b" + "0000000000000100":                      topology.Tumbling(256 * time.Millisecond),
		"6b" + "0000000000000200" + "0000000000000100": topology.Sessions(time.Second),
	} {
		keys := topology.WindowedSerde(serde.String(), windows)
		written, err := keys.Append(nil, secondWindow)
		flowtest.Must(t, err)
		flowtest.WantEqual(t, hex.EncodeToString(written), want)
		read, err := keys.Decode(written)
		flowtest.Must(t, err)
		flowtest.WantEqual(t, read, secondWindow)
		_, err = keys.Decode(written[2:])
		flowtest.WantError(t, err, "a windowed key takes at least")

		topic := graph.Opaque[graph.Topic[topology.Windowed[string], string]](topology.NewTopic("out", keys, serde.String())).Reveal()
		flowtest.WantEqual(t, topic.Partitioner.Place(written, 1000), engine.Murmur2.Place([]byte("k"), 1000))
	}
}

func TestAWindowThatWouldBeReadBackAsAnotherIsRefused(t *testing.T) {
	_, err := topology.WindowedSerde(serde.String(), topology.Tumbling(time.Second)).Append(nil, secondWindow)
	if !errors.Is(err, serde.ErrMisconfigured) {
		t.Fatalf("got %v", err)
	}
}
