package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	operatortest.Must(t, err)
	return zone
}

func instants(t *testing.T, texts ...string) (all []int64) {
	for _, text := range texts {
		at, err := time.Parse("2006-01-02T15:04Z07", text)
		operatortest.Must(t, err)
		all = append(all, at.UnixMilli())
	}
	return all
}

// A listedWindows has some windows written out, from one to the one that starts hops later.
type listedWindows struct {
	make   func() topology.Windows
	starts []int64
	hops   int
}

func fixedWindows(t *testing.T) map[string]listedWindows {
	return map[string]listedWindows{
		"days without a midnight": {
			func() topology.Windows { return topology.Days(zoneNamed(t, "America/Sao_Paulo")) },
			instants(t, "2017-10-13T00:00-03", "2017-10-14T00:00-03", "2017-10-15T01:00-02", "2017-10-16T00:00-02", "2017-10-17T00:00-02"), 1,
		},
		"days with two midnights": {
			func() topology.Windows { return topology.Days(zoneNamed(t, "America/Havana")) },
			instants(t, "2020-10-31T00:00-04", "2020-11-01T00:00-04", "2020-11-02T00:00-05", "2020-11-03T00:00-05"), 1,
		},
		"a skipped day": {
			func() topology.Windows { return topology.Days(zoneNamed(t, "Pacific/Apia")) },
			instants(t, "2011-12-28T00:00-10", "2011-12-29T00:00-10", "2011-12-31T00:00+14", "2012-01-01T00:00+14"), 1,
		},
		"days from six": {
			func() topology.Windows { return topology.Days(zoneNamed(t, "Europe/Berlin")).WithOffset(6 * time.Hour) },
			instants(t, "2024-03-29T06:00+01", "2024-03-30T06:00+01", "2024-03-31T06:00+02", "2024-04-01T06:00+02"), 1,
		},
		"days at the epoch": {
			func() topology.Windows { return topology.Days(zoneNamed(t, "Europe/Berlin")) },
			instants(t, "1970-01-01T00:00+01", "1970-01-02T00:00+01", "1970-01-03T00:00+01"), 1,
		},
		"weeks": {
			func() topology.Windows { return topology.Weeks(zoneNamed(t, "America/New_York"), time.Saturday) },
			instants(t, "2024-10-26T00:00-04", "2024-11-02T00:00-04", "2024-11-09T00:00-05", "2024-11-16T00:00-05"), 1,
		},
		"months": {
			func() topology.Windows { return topology.Months(zoneNamed(t, "Europe/Berlin")) },
			instants(t, "2023-12-01T00:00+01", "2024-01-01T00:00+01", "2024-02-01T00:00+01", "2024-03-01T00:00+01", "2024-04-01T00:00+02"), 1,
		},
		"tumbling with an offset": {
			func() topology.Windows { return topology.Tumbling(millis(100)).WithOffset(millis(230)) },
			[]int64{-70, 30, 130, 230, 330},
			1,
		},
		"hopping with an offset": {
			func() topology.Windows { return topology.Hopping(millis(300), millis(100)).WithOffset(millis(-10)) },
			[]int64{-10, 90, 190, 290, 390, 490, 590, 690, 790},
			3,
		},
	}
}

// records returns some that are out of order by up to grace, with many at the windows' edges.
func (w listedWindows) records(random *rand.Rand, keys int) (records []record, grace int64) {
	first, last := max(0, w.starts[0]), w.starts[len(w.starts)-w.hops]-1
	grace = (last - first) / 10
	for i := range int64(120) {
		now := first + (last-first)*i/119
		at := max(first, now-random.Int64N(grace+1))
		for _, start := range w.starts {
			if edge := start - random.Int64N(2); max(first, now-grace) <= edge && edge <= now && random.IntN(3) == 0 {
				at = edge
			}
		}
		records = append(records, record{Key: fmt.Sprint("k", random.IntN(keys)), Value: fmt.Sprint(random.IntN(20)), Time: time.UnixMilli(at)})
	}
	return records, grace
}

func (w listedWindows) batch(records []record) map[windowKey][]string {
	values := map[windowKey][]string{}
	for _, r := range records {
		for i := range len(w.starts) - w.hops {
			if k := windowOf(r.Key, w.starts[i], w.starts[i+w.hops]); !r.Time.Before(k.Start) && r.Time.Before(k.End) {
				values[k] = append(values[k], r.Value)
			}
		}
	}
	return values
}

// play sends records, with commits and restarts between them, and then closes every window.
func play(t *testing.T, d *streamstest.Driver, b *topology.Builder, random *rand.Rand, records []record) {
	for _, r := range records {
		streamstest.SendRecord(d, in, r)
		if random.IntN(15) == 0 {
			operatortest.Must(t, d.Commit())
			if random.IntN(3) == 0 {
				operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
			}
		}
	}
	operatortest.Must(t, d.AdvanceStreamTime(records[len(records)-1].Time.AddDate(1, 0, 0)))
	operatortest.WantEqual(t, d.Dropped()["late"], 0)
}

func wantEmptyStore[V any](t *testing.T, d *streamstest.Driver, name string) {
	t.Helper()
	rows, err := streamstest.Store[windowKey, V](d, name)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, rows, map[windowKey]V{})
}

func TestCalendarAndOffsetWindowsMatchTheBatch(t *testing.T) {
	for name, w := range fixedWindows(t) {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, "/seed=", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 5))
				records, grace := w.records(random, 4)
				b, keys := topology.New(), topology.WindowedSerde(serde.String(), w.make())
				counts, texts, both := topology.NewTopic("counts", keys, serde.Int64()), topology.NewTopic("texts", keys, serde.String()), topology.NewTopic("both", keys, serde.Int64())
				grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
				windowed := func() kstream.Grouped[windowKey, string] { // each with a zone that was loaded apart
					return kstream.WindowBy(grouped, w.make(), topology.Grace(millis(grace)), []topology.Option{{}, kstream.FinalResults()}[seed%2])
				}
				ktable.To(kstream.Count(windowed(), "count"), counts)
				ktable.To(kstream.Reduce(windowed(), "text", func(_ windowKey, text, v string) (string, error) { return text + " " + v, nil }), texts)
				add := func(_ windowKey, _ string, n int64) (int64, error) { return n + 1, nil }
				ktable.To(kstream.Cogroup(kstream.Contribute(windowed(), add).And(kstream.Contribute(windowed(), add)), "twice", serde.Int64(), func() int64 { return 0 }), both)
				d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
				play(t, d, b, random, records)

				wantCounts, wantTexts, wantBoth := map[windowKey]int64{}, map[windowKey]string{}, map[windowKey]int64{}
				for k, values := range w.batch(records) {
					wantCounts[k], wantTexts[k], wantBoth[k] = int64(len(values)), strings.Join(values, " "), 2*int64(len(values))
				}
				operatortest.WantTable(t, d, counts, wantCounts)
				operatortest.WantTable(t, d, texts, wantTexts)
				operatortest.WantTable(t, d, both, wantBoth)
				if seed%2 == 1 {
					operatortest.WantEqual(t, len(operatortest.Records(t, d, counts)), len(wantCounts))
				}
				wantEmptyStore[int64](t, d, "count")
			})
		}
	}
}

func countOver(windows topology.Windows, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	windowed := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), windows, append(opts, topology.Grace(0))...)
	ktable.To(kstream.Count(windowed, "count"), windowCounts)
	return b
}

func TestALongDayClosesAtItsOwnMidnight(t *testing.T) {
	edges := instants(t, "2024-10-27T00:00+02", "2024-10-28T00:00+01")
	d := operatortest.Start(t, countOver(topology.Days(zoneNamed(t, "Europe/Berlin")), kstream.FinalResults()), streamstest.Config{Partitions: 1})
	sendAtTimes(d, edges[0], edges[1]-1)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
	sendAtTimes(d, edges[1], edges[1]-1)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", edges[0], edges[1]): 2})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
}

func TestAReleaseMayNotMoveItsWindows(t *testing.T) {
	berlin, hours := zoneNamed(t, "Europe/Berlin"), topology.Tumbling(time.Hour)
	for name, c := range map[string]struct {
		before, after topology.Windows
		refusal       string
	}{
		"the same zone":         {topology.Days(berlin), topology.Days(zoneNamed(t, "Europe/Berlin")), ""},
		"the same offset":       {hours.WithOffset(45 * time.Minute), hours.WithOffset(-15 * time.Minute), ""},
		"an offset that's none": {hours, hours.WithOffset(time.Hour), ""},
		"another zone":          {topology.Days(berlin), topology.Days(zoneNamed(t, "Europe/London")), "Europe/London"},
		"a zone of that name":   {topology.Days(time.FixedZone("ours", 0)), topology.Days(time.FixedZone("ours", 3600)), "UTC+3600"},
		"another period":        {topology.Days(berlin), topology.Months(berlin), "months"},
		"another first day":     {topology.Weeks(berlin, time.Monday), topology.Weeks(berlin, time.Sunday), "Sunday"},
		"a calendar's offset":   {topology.Days(berlin), topology.Days(berlin).WithOffset(time.Second), "offset 1000 ms"},
		"a new offset":          {hours, hours.WithOffset(time.Second), "offset 1000 ms"},
	} {
		t.Run(name, func(t *testing.T) {
			d := operatortest.Start(t, countOver(c.before), streamstest.Config{})
			sendAtTimes(d, 1)
			operatortest.Must(t, d.Commit())
			if err := d.Restart(operatortest.Build(t, countOver(c.after))); c.refusal == "" {
				operatortest.Must(t, err)
			} else {
				operatortest.WantError(t, err, `Count "count" must be built again`, c.refusal)
			}
		})
	}
}

func TestBuildReportsMistakenCalendarsAndOffsets(t *testing.T) {
	for want, windows := range map[string]topology.Windows{
		"the time zone is nil; give time.UTC, or a zone from time.LoadLocation": topology.Days(nil),
		"the machine's own, which may differ between instances":                 topology.Months(time.Local),
		"the first day of the week is 7":                                        topology.Weeks(time.UTC, 7),
		"for a day it must be less than 24h0m0s either way":                     topology.Days(time.UTC).WithOffset(-24 * time.Hour),
		"time.FixedZone takes seconds":                                          topology.Days(time.FixedZone("", 3_600_000)),
		"the offset is 1µs; it must be whole milliseconds":                      topology.Tumbling(time.Hour).WithOffset(time.Microsecond),
		"they take no offset":                                                   topology.Sessions(time.Hour).WithOffset(time.Minute),
	} {
		_, err := countOver(windows).Build()
		operatortest.WantError(t, err, "WindowBy", want)
	}

	b := topology.New()
	grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
	daysIn := func(zone string) kstream.Contributions[windowKey, int64] {
		return kstream.Contribute(kstream.WindowBy(grouped, topology.Days(zoneNamed(t, zone)), topology.Grace(0)),
			func(_ windowKey, _ string, n int64) (int64, error) { return n, nil })
	}
	kstream.Cogroup(daysIn("Europe/Berlin").And(daysIn("Europe/London")), "both", serde.Int64(), func() int64 { return 0 })
	_, err := b.Build()
	operatortest.WantError(t, err, "not windowed alike")
}
