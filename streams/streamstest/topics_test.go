package streamstest_test

import (
	"math"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func startCopying(t *testing.T) *streamstest.Driver {
	b := topology.New()
	kstream.To(kstream.From(b, in), out)
	return operatortest.Start(t, b, streamstest.Config{Partitions: 1})
}

func TestRecordIsSentAMillisecondAfterTheLatest(t *testing.T) {
	d := startCopying(t)
	streamstest.Send(d, in, "k", "v")
	streamstest.SendRecord(d, in, topology.Record[string, string]{Time: time.UnixMilli(50)})
	streamstest.Delete(d, in, "k")
	d.SendBytes("in", 0, nil, nil)
	var times []int64
	for _, r := range operatortest.Records(t, d, out) {
		times = append(times, r.Time.UnixMilli())
	}
	operatortest.WantEqual(t, times, []int64{1, 50, 51, 52})
}

func TestReadGivesWhatIsNewAndTableGivesAll(t *testing.T) {
	d := startCopying(t)
	streamstest.Send(d, in, "a", "1")
	streamstest.Send(d, in, "b", "1")
	operatortest.WantWrites(t, d, out, "a=1", "b=1")
	streamstest.Delete(d, in, "b")
	d.SendBytes("in", 0, nil, []byte("keyless"))
	operatortest.WantWrites(t, d, out, "b=∅", "∅=keyless")
	operatortest.WantTable(t, d, out, map[string]string{"a": "1"})
}

func TestFailureToSendIsReportedByCommitEvenAfterARestart(t *testing.T) {
	for want, send := range map[string]func(*streamstest.Driver){
		`does not read topic "out"; it reads ["in"]`: func(d *streamstest.Driver) { streamstest.Send(d, out, "k", "v") },
		`does not read topic ""`:                     func(d *streamstest.Driver) { streamstest.Send(d, topology.Topic[int, int]{}, 1, 1) },
		`has no partition 1`:                         func(d *streamstest.Driver) { d.SendBytes("in", 1, nil, nil) },
		`cannot encode a record for topic "in"`:      func(d *streamstest.Driver) { streamstest.Send(d, operatortest.JSON[float64]("in"), "k", math.NaN()) },
		`topic "in" has a nil serde or partitioner`: func(d *streamstest.Driver) {
			streamstest.Send(d, topology.NewTopic[int, int]("in", nil, nil), 1, 1)
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := counting(same)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
			send(d)
			operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
			operatortest.WantError(t, d.Commit(), want)
		})
	}
}

func TestReadingTheWrongTopicOrTypeIsAnError(t *testing.T) {
	d := startCopying(t)
	streamstest.Send(d, in, "k", "v")
	operatortest.Must(t, d.Commit())
	_, err := streamstest.Read(d, counts)
	operatortest.WantError(t, err, `neither reads nor writes topic "counts"`)
	_, err = streamstest.Table(d, operatortest.Numbers("out"))
	operatortest.WantError(t, err, `cannot decode topic "out" partition 0 offset 0`)
	_, err = streamstest.Read(d, topology.NewTopic[int, int]("out", nil, nil))
	operatortest.WantError(t, err, `topic "out" has a nil serde or partitioner`)
}
