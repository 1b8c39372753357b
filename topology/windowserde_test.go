package topology_test

import (
	"encoding/hex"
	"errors"
	"testing"
	"time"
	_ "time/tzdata"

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

func TestACalendarsSerdeTakesOnlyItsOwnWindows(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	flowtest.Must(t, err)
	start := time.Date(2024, time.March, 31, 0, 0, 0, 0, berlin).UTC()
	shortDay := topology.Windowed[string]{Key: "k", Start: start, End: start.Add(23 * time.Hour)}
	days := topology.WindowedSerde(serde.String(), topology.Days(berlin))
	written, err := days.Append(nil, shortDay)
	flowtest.Must(t, err)
	read, err := days.Decode(written)
	flowtest.Must(t, err)
	flowtest.WantEqual(t, read, shortDay)

	for _, other := range []topology.Windows{
		topology.Days(time.UTC), topology.Days(time.FixedZone("", 3600)), topology.Days(berlin).WithOffset(time.Hour),
		topology.Weeks(berlin, time.Sunday), topology.Months(berlin), topology.Tumbling(24 * time.Hour),
	} {
		_, err := topology.WindowedSerde(serde.String(), other).Append(nil, shortDay)
		flowtest.WantError(t, err, serde.ErrMisconfigured.Error(), "give WindowedSerde the Windows that made it")
	}

	// The refusal says that this serde writes the same.
	same, err := topology.WindowedSerde(serde.String(), topology.Sessions(0)).Append(nil, shortDay)
	flowtest.Must(t, err)
	flowtest.WantEqual(t, same, written)
	flowtest.WantEqual(t, topology.WindowedSerde(serde.String(), topology.Days(nil)), nil)
}
