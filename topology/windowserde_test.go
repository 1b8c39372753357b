package topology_test

import (
	"encoding/hex"
	"errors"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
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
		operatortest.Must(t, err)
		operatortest.WantEqual(t, hex.EncodeToString(written), want)
		read, err := keys.Decode(written)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, read, secondWindow)
		_, err = keys.Decode(written[2:])
		operatortest.WantError(t, err, "a windowed key takes at least")

		topic := plan.Opaque[plan.Topic[topology.Windowed[string], string]](topology.NewTopic("out", keys, serde.String())).Reveal()
		operatortest.WantEqual(t, topic.Partitioner.Place(written, 1000), task.Murmur2.Place([]byte("k"), 1000))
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
	operatortest.Must(t, err)
	start := time.Date(2024, time.March, 31, 0, 0, 0, 0, berlin).UTC()
	shortDay := topology.Windowed[string]{Key: "k", Start: start, End: start.Add(23 * time.Hour)}
	days := topology.WindowedSerde(serde.String(), topology.Days(berlin))
	written, err := days.Append(nil, shortDay)
	operatortest.Must(t, err)
	read, err := days.Decode(written)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, read, shortDay)

	for _, other := range []topology.Windows{
		topology.Days(time.UTC), topology.Days(time.FixedZone("", 3600)), topology.Days(berlin).WithOffset(time.Hour),
		topology.Weeks(berlin, time.Sunday), topology.Months(berlin), topology.Tumbling(24 * time.Hour),
	} {
		_, err := topology.WindowedSerde(serde.String(), other).Append(nil, shortDay)
		operatortest.WantError(t, err, serde.ErrMisconfigured.Error(), "give WindowedSerde the Windows that made it")
	}

	// The refusal says that this serde writes the same.
	same, err := topology.WindowedSerde(serde.String(), topology.Sessions(0)).Append(nil, shortDay)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, same, written)
	operatortest.WantEqual(t, topology.WindowedSerde(serde.String(), topology.Days(nil)), nil)
}
