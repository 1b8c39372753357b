package streams_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// generation starts one with a disk of its own.
func (f *fixture) generation(n int, define func(*topology.Builder)) *run {
	f.config.Generation, f.config.StateDir = n, f.t.TempDir()
	return f.start(define)
}

func (r *run) handsOver() {
	r.f.t.Helper()
	kafkatest.Eventually(r.f.t, "the last generation stops", r.ended)
	r.f.check(r.err)
}

// marking counts rows by their values with a mark, so that two releases have no key in common.
func (f *fixture) marking(mark string) func(*topology.Builder) {
	return func(b *topology.Builder) {
		marked := ktable.GroupBy(ktable.From(b, f.topic("in")), "by-value", serde.String(), func(_, v string) (string, bool) { return v + mark, true })
		writeText(f, ktable.Count(marked, "counts"), "out")
	}
}

func TestKafkaAGenerationTakesOverATableAndCleansUp(t *testing.T) {
	f := setup(t, 2)
	f.send("in", numbered(40, "x")...)
	first := f.start(f.marking("1"))
	first.reaches("out", map[string]string{"x1": "40"})

	f.config.Generation, f.config.InternalPartitions = 2, 5
	f.wantPlan(f.marking("2"), "build everything beside generation 1", "create topic app.g2-counts-changelog")
	firstDisk := f.config.StateDir
	second := f.generation(2, f.marking("2"))
	secondDisk := f.config.StateDir
	f.send("in", numbered(10, "y")...)
	first.handsOver()
	second.settles("out", map[string]string{"x2": "30", "y2": "10"})
	second.until("the first one's topics are gone", func() bool { return !f.exists("app-counts-changelog") && !f.exists("app-by-value-repartition") })
	ends, err := f.Admin.ListEndOffsets(t.Context(), f.Prefix+"app.g2-counts-changelog")
	f.check(err)
	if got := len(ends[f.Prefix+"app.g2-counts-changelog"]); got != 5 {
		t.Errorf("the new store has %d partitions", got)
	}
	if got := second.Status().Generation; got != 2 {
		t.Errorf("the status has generation %d", got)
	}
	wantIs(t, f.generation(1, f.marking("1")).fails("generation 2 has taken over"), streams.ErrIncompatible)

	second.stop()
	f.send("in", numbered(40, "z")...)
	f.config.Generation, f.config.StateDir = 5, secondDisk
	last := f.start(f.marking("5"))
	last.settles("out", map[string]string{"z5": "40"})
	last.until("the second one's topics are gone", func() bool { return !f.exists("app.g2-meta") && !f.exists("app.g2-counts-changelog") })
	if left, _ := filepath.Glob(firstDisk + "/*"); len(left) > 0 {
		t.Errorf("the first generation has left %q", left)
	}
	if left, _ := filepath.Glob(secondDisk + "/*"); len(left) != 1 || !strings.HasSuffix(left[0], ".g5") {
		t.Errorf("the disk of the second generation and the last has %q", left)
	}
	wantIs(t, f.generation(2, f.marking("2")).fails("generation 5 has taken over"), streams.ErrIncompatible)
}

// numbering writes each record with its count so far, which shows a gap or a repeat in the state too.
func (f *fixture) numbering(b *topology.Builder) {
	records := kstream.From(b, f.topic("in"))
	kstream.To(records, f.topic("copy"))
	byValue := kstream.WithKeySerde(kstream.Rekey(records, serde.String(), valueOf), serde.String())
	kstream.To(kstream.Repartition(byValue, "moved"), f.topic("moved"))
	f.countByKey(records)
}

func TestKafkaAStreamHasNoGapAndNoRepeatAcrossATakeover(t *testing.T) {
	f := setup(t, 3)
	sent := 0
	feed := func() {
		var batch []string
		for range 20 {
			batch = append(batch, fmt.Sprint(sent%20, "=", sent))
			sent++
		}
		f.send("in", batch...)
	}
	running := f.start(f.numbering)
	running.ready()
	for n := 2; n <= 3; n++ {
		feed()
		next := f.generation(n, f.numbering)
		next.until("the last generation has stopped", func() bool { feed(); return running.ended() })
		running.handsOver()
		running = next
		running.until("it has taken over", func() bool { feed(); return running.Status().Change == nil })
	}
	running.settles("keys", asTable(numbered(20, fmt.Sprint(sent/20))))
	for _, topic := range []string{"copy", "moved"} {
		values := map[string]bool{}
		records := f.read(topic)
		for _, r := range records {
			values[string(r.Value)] = true
		}
		if len(values) != sent || len(records) != sent {
			t.Errorf("%s has %d records with %d values, and %d were sent", topic, len(records), len(values), sent)
		}
	}
}

func TestKafkaEachWindowIsWrittenOnceAcrossATakeover(t *testing.T) {
	f := setup(t, 2)
	want, second := map[string]string{}, 0
	feed := func() {
		if second < 50*60 {
			f.click(0, "home", second)
			f.click(1, "home", second)
			if second += 20; second%60 == 20 && second > 60 {
				want[fmt.Sprint("home@", second/60-1)] = "6"
			}
		}
	}
	first := f.start(f.clicksByMinute())
	first.until("a window has closed", func() bool { feed(); return len(want) > 1 && f.exists("out") && len(f.table("out")) > 0 })
	next := f.generation(2, f.clicksByMinute())
	next.until("the last generation has stopped", func() bool { feed(); return first.ended() })
	for range 7 {
		feed()
	}
	next.settles("out", want)
	if got := len(f.read("out")); got != len(want) {
		t.Errorf("%d windows were written as %d records", len(want), got)
	}
}

func TestKafkaTheLastGenerationServesWhileTheNextIsHeldUp(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=x")
	first := f.start(f.marking("1"))
	first.reaches("out", map[string]string{"x1": "1"})

	held := make(chan struct{})
	next := f.generation(2, func(b *topology.Builder) {
		rows := ktable.Filter(ktable.From(b, f.topic("in")), func(k, _ string) bool {
			if k == "a" {
				<-held
			}
			return true
		})
		writeText(f, ktable.Count(ktable.GroupBy(rows, "by-value", serde.String(), valueOf), "counts"), "out")
	})
	next.until("it builds", func() bool { c := next.Status().Change; return c != nil && c.Stages > 0 })
	f.send("in", "b=x")
	first.holds("out", map[string]string{"x1": "2"})
	if got := slices.Collect(maps.Keys(f.table("out"))); len(got) != 1 {
		t.Errorf("the output has the keys %q before the takeover", got)
	}
	close(held)
	first.handsOver()
	next.settles("out", map[string]string{"x": "2"})
}

func TestKafkaAGenerationOnInputsThatHaveLostRecordsNeedsAStart(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=x", "b=y")
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "1", "y": "1"})
	app.stop()
	f.deleteRecords("in", 1)
	wantIs(t, f.generation(2, f.counting).fails("no longer has all the records", "--start earliest"), streams.ErrIncompatible)
	f.config.Start = streams.AtEarliest()
	f.generation(2, f.counting).settles("out", map[string]string{"y": "1"})
}

// stopOnTheirWay runs the first generation of numbering, and stops it with the records unread in its repartition.
func (f *fixture) stopOnTheirWay(records ...string) {
	f.t.Helper()
	hook := &clients{}
	f.config.ClientOptions = []kgo.Opt{kgo.WithHooks(hook)}
	first := f.start(f.numbering)
	first.ready()
	hook.pause(f.Prefix + "app-moved-repartition")
	f.send("in", records...)
	first.holds("copy", asTable(records))
	first.stop()
	f.config.ClientOptions = nil
}

func TestKafkaAGenerationWaitsForRecordsThatTheLastLeftOnTheirWay(t *testing.T) {
	f := setup(t, 1)
	f.stopOnTheirWay("a=1")
	next := f.generation(2, f.numbering)
	f.send("in", "b=2")
	next.logs("generation 1 to be started once more and hand over")
	f.generation(1, f.numbering).handsOver()
	f.config.Generation = 2
	next.settles("keys", map[string]string{"a": "1", "b": "1"})
	f.wantHistory("moved", "1=1 2=2")
	f.wantHistory("copy", "a=1 b=2")
}

func TestKafkaTopicsThatGrowDuringAHandoverAreLeftToTheNextGeneration(t *testing.T) {
	f := setup(t, 1)
	f.stopOnTheirWay(numbered(10, "x")...)
	next := f.generation(2, f.numbering)
	next.logs("generation 1 to be started once more and hand over")
	for _, topic := range []string{"in", "moved", "keys"} {
		f.grow(topic, 2)
	}
	f.send("in", numbered(10, "y")...)
	f.generation(1, f.numbering).handsOver()
	f.config.Generation = 2
	next.settles("keys", asTable(numbered(10, "2")))
	for _, topic := range []string{"copy", "moved"} {
		if got := len(f.read(topic)); got != 20 {
			t.Errorf("20 records were written to %s as %d", topic, got)
		}
	}
}

func TestKafkaAGenerationGoesOnOnceTheRecordsThatAreStuckAreGivenUp(t *testing.T) {
	f := setup(t, 1)
	first := f.start(f.numbering)
	f.send("in", "a=1")
	first.reaches("moved", map[string]string{"1": "1"})
	first.stop()
	f.send("app-moved-repartition", "k=\x01\xff")
	_ = f.start(f.numbering).fails(higherGeneration)

	next := f.generation(2, f.numbering)
	next.logs("app-moved-repartition\\\" to give that up")
	f.DeleteTopic(t, "app-moved-repartition")
	f.send("in", "b=2")
	next.settles("keys", map[string]string{"a": "1", "b": "1"})
	f.wantHistory("moved", "1=1 2=2")
}

func TestKafkaAGenerationBeginsWhereTheFirstDidAndRepeatsNoCall(t *testing.T) {
	f := setup(t, 1)
	var calls atomic.Int32
	define := func(b *topology.Builder) {
		records := kstream.From(b, f.topic("in"))
		f.countByValue(records)
		kstream.ForEach(records, func(_, _ string) error { calls.Add(1); return nil })
	}
	f.send("in", "a=early")
	f.config.Start = streams.AtEnd()
	first := f.start(define)
	first.ready()
	f.send("in", "b=x", "c=x")
	first.reaches("out", map[string]string{"x": "2"})

	next := f.generation(2, define)
	first.handsOver()
	f.send("in", "d=x")
	next.settles("out", map[string]string{"x": "3"})
	if got := calls.Load(); got != 3 {
		t.Errorf("3 records gave %d calls", got)
	}
}

func TestKafkaNoGenerationFollowsOneThatHasLostItsMetaTopic(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=1")
	first := f.start(f.copyingStream)
	first.reaches("out", map[string]string{"a": "1"})
	first.stop()
	f.DeleteTopic(t, "app-meta")
	wantIs(t, f.generation(2, f.copyingStream).fails("no generation can take over", "--start group:"+f.config.AppID), streams.ErrIncompatible)

	f.send("in", "b=2")
	f.AwaitEmptyGroup(t, f.config.AppID)
	f.config.AppID, f.config.Start = f.Prefix+"next", streams.AtGroup(f.config.AppID)
	f.generation(1, f.copyingStream).reaches("out", map[string]string{"a": "1", "b": "2"})
	f.wantHistory("out", "a=1 b=2")
}

func TestKafkaAGenerationReplaysTheLettersThatTheLastOnesHaveNot(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "other", 1)
	f.config.OnFailure.UserError = streams.DeadLetter
	failingOn := func(bad ...string) func(*topology.Builder) {
		return func(b *topology.Builder) {
			check := func(_, v string) (string, error) {
				if slices.Contains(bad, v) {
					return "", errors.New("a bug")
				}
				return v, nil
			}
			kstream.To(kstream.MapValues(kstream.From(b, f.topic("in")), check), f.topic("out"))
			counted := kstream.WithValueSerde(kstream.MapValues(kstream.From(b, f.topic("other")), check), serde.String())
			kstream.To(counted, f.topic("copy"))
			f.countByKey(counted)
		}
	}
	client, err := admin.Connect(t.Context(), admin.Config{Brokers: f.Brokers})
	f.check(err)
	defer client.Close()
	replay := func(want admin.ReplayCounts) {
		t.Helper()
		report, err := client.Replay(t.Context(), admin.ReplayOptions{AppID: f.config.AppID})
		f.check(err)
		if report.ReplayCounts != want {
			t.Fatalf("the replay gave %+v, want %+v", report.ReplayCounts, want)
		}
	}
	f.send("in", "a=1", "b=2", "c=3")
	app := f.start(failingOn("1", "2"))
	app.reaches("out", map[string]string{"c": "3"})
	app.stop()
	app = f.start(failingOn("2"))
	app.ready()
	replay(admin.ReplayCounts{Replayed: 1, Failed: 1})
	f.send("other", "k=2")
	app.until("it has read all", f.drained)

	for n := 2; n <= 3; n++ {
		last := app
		app = f.generation(n, failingOn())
		last.handsOver()
		app.settles("keys", map[string]string{"k": "1"})
	}
	replay(admin.ReplayCounts{Replayed: 1, Undecided: 1})
	replay(admin.ReplayCounts{Undecided: 1})
	f.wantHistory("out", "c=3 a=1 b=2")
	app.holds("keys", map[string]string{"k": "1"})
}
