package streams_test

import (
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// A node is an instance with a log and a disk of its own.
type node struct {
	*run
	log *logBuffer
}

func (f *fixture) node(name, dir string, define func(*topology.Builder), opts ...kgo.Opt) *node {
	n := &node{log: &logBuffer{}}
	shared := f.config
	defer func() { f.config = shared }()
	f.config.InstanceID, f.config.StateDir, f.config.ClientOptions = name, dir, opts
	f.config.Logger = slog.New(slog.NewMultiHandler(shared.Logger.With("node", name).Handler(), slog.NewTextHandler(n.log, nil)))
	n.run = f.start(define)
	return n
}

func (n *node) count(words string) int { return strings.Count(n.log.String(), words) }

// has waits until the node's latest assignment is this one.
func (n *node) has(share string) {
	n.f.t.Helper()
	n.until("the assignment is "+share, func() bool {
		log := n.log.String()
		line, after, _ := strings.Cut(log[max(0, strings.LastIndex(log, "msg=assigned")):], "\n")
		return strings.Contains(line, share) && (!strings.Contains(share, "warming=0") || strings.Contains(after, "msg=ready"))
	})
}

// restored returns the number of changelog records that the node has replayed
// for tasks and standbys that were starting.
func (n *node) restored() (records int) {
	for _, match := range regexp.MustCompile(`restored a store.* records=(\d+)`).FindAllStringSubmatch(n.log.String(), -1) {
		more, _ := strconv.Atoi(match[1])
		records += more
	}
	return records
}

// byKey counts the records of each key of "in" with no repartition, so that each
// partition is one task with one store.
func (f *fixture) byKey(b *topology.Builder) {
	writeText(f, kstream.Count(kstream.GroupByKey(kstream.From(b, f.topic("in")), "by-key"), "counts"), "out")
}

// A census feeds byKey the same keys round after round.
type census struct {
	f            *fixture
	keys, rounds int
}

func (c *census) feed() map[string]string {
	c.rounds++
	want, records := map[string]string{}, make([]string, c.keys)
	for i := range records {
		records[i], want[fmt.Sprint("k", i)] = fmt.Sprint("k", i, "=v"), strconv.Itoa(c.rounds)
	}
	c.f.send("in", records...)
	return want
}

// blindTo is a connection that holds up fetches of some topic, once a number of
// them have been answered, for as long as the gate is shut.
func (f *fixture) blindTo(topic string, gate *gate) kgo.Opt {
	topics, err := f.Admin.ListTopics(f.t.Context(), f.Prefix+topic)
	f.check(err)
	id := topics[f.Prefix+topic].ID
	return gate.dialer(kmsg.Fetch, id[:])
}

func TestKafkaATaskMovesOnlyOnceItsNewInstanceHasCaughtUp(t *testing.T) {
	f := setup(t, 4)
	input := census{f: f, keys: 100}
	first := f.node("first", t.TempDir(), f.byKey)
	first.reaches("out", input.feed())

	gate := newGate(t, 0)
	second := f.node("second", t.TempDir(), f.byKey, f.blindTo("app-counts-changelog", gate))
	second.has("active=0 standby=0 warming=2")
	first.reaches("out", input.feed())
	first.has("active=4")

	gate.open()
	second.has("active=2 standby=0 warming=0")
	second.reaches("out", input.feed())
	if starts := first.count("starting tasks") - first.count("a commit failed"); starts != 1 {
		t.Errorf("the first instance started tasks %d times; those that stayed should have run throughout", starts)
	}
}

func TestKafkaAStandbyTakesOverWithoutARestore(t *testing.T) {
	f := setup(t, 4)
	f.config.Standbys = 1
	input, dir := census{f: f, keys: 100}, t.TempDir()
	first, second := f.node("first", dir, f.byKey), f.node("second", t.TempDir(), f.byKey)
	second.has("active=2 standby=2 warming=0")
	first.has("active=2 standby=2 warming=0")
	for range 6 {
		second.reaches("out", input.feed())
	}

	before := second.restored()
	first.stop()
	second.has("active=4 standby=0 warming=0")
	second.reaches("out", input.feed())
	if replayed := second.restored() - before; replayed > input.keys {
		t.Errorf("the standby had %d records to replay, which is more than the last round", replayed)
	}

	first = f.node("first", dir, f.byKey)
	first.has("active=2 standby=2 warming=0")
	second.stop()
	first.reaches("out", input.feed())
}

func TestKafkaStateThatHasMovedAwayIsRemovedAfterAWhile(t *testing.T) {
	f := setup(t, 2)
	f.config.KeepState = 300 * time.Millisecond
	input, dir := census{f: f, keys: 100}, t.TempDir()
	first := f.node("first", dir, f.byKey)
	first.reaches("out", input.feed())
	second := f.node("", t.TempDir(), f.byKey)
	first.logs("removing a store that this instance no longer needs")
	second.has("active=1 standby=0 warming=0")
	first.stop()
	second.stop()

	again := f.node("first", dir, f.byKey)
	again.reaches("out", input.feed())
	if removed, restored := first.count("removing a store"), again.count("restored a store"); removed != 1 || restored != 1 {
		t.Errorf("%d stores were removed and %d restored, want the one that had moved", removed, restored)
	}
}

func TestKafkaARestoreGoesOnWhereItStoppedWhileOtherTasksWork(t *testing.T) {
	const keys = 30_000
	f := setup(t, 1)
	f.CreateTopic(t, "other", 1)
	f.config.Memory, f.config.TopicConfig = 32<<20, map[string]string{"max.message.bytes": "20000"}
	define := func(b *topology.Builder) {
		f.byKey(b)
		kstream.To(kstream.From(b, f.topic("other")), f.topic("copy"))
	}
	input, dir := census{f: f, keys: keys}, t.TempDir()
	first := f.node("one", t.TempDir(), define)
	first.reaches("out", input.feed())
	first.stop()

	gate := newGate(t, 1)
	cut := f.node("one", dir, define, f.blindTo("app-counts-changelog", gate))
	cut.until("the log shows progress", func() bool {
		return regexp.MustCompile(`restoring a store.* percent=[1-9]`).MatchString(cut.log.String())
	})
	cut.unready(`restoring store "counts"`)
	if restores := cut.task("in", 0).Restores; len(restores) != 1 || restores[0].Done == 0 || restores[0].Done >= keys || restores[0].Total < keys {
		t.Errorf("the restore stands at %+v, want a part of %d", restores, keys)
	}
	f.send("other", "a=1")
	cut.until("the other task has worked", func() bool { return maps.Equal(f.table("copy"), map[string]string{"a": "1"}) })
	cut.cancel()
	kafkatest.Eventually(t, "the restore is cut short", func() bool { return cut.count("msg=stopped") > 0 })
	gate.open()
	cut.stop()

	resumed := f.node("one", dir, define)
	resumed.reaches("out", input.feed())
	if replayed := resumed.restored(); replayed == 0 || replayed >= keys {
		t.Errorf("the second run replayed %d of %d records, want only the rest", replayed, keys)
	}
}

func TestKafkaSurvivorsAbortTheTransactionOfAnInstanceThatDroppedOut(t *testing.T) {
	f := setup(t, 2)
	input := census{f: f, keys: 100}
	ends, heartbeats := &trap{request: kmsg.EndTxn}, &trap{request: kmsg.Heartbeat}
	victim := f.node("victim", t.TempDir(), f.byKey, dialInto(ends, heartbeats), kgo.TransactionTimeout(10*time.Minute))
	survivor := f.node("survivor", t.TempDir(), f.byKey)
	victim.has("active=1 standby=0 warming=0")
	survivor.has("active=1 standby=0 warming=0")

	var want map[string]string
	commit, hear := ends.freeze(t, func() { want = input.feed() }), heartbeats.freeze(t, func() {})
	_, err := f.Admin.LeaveGroup(t.Context(), kadm.LeaveGroup(f.config.AppID).InstanceIDs("victim"))
	f.check(err)
	survivor.logs("aborting the transaction of an instance that has dropped out")
	survivor.reaches("out", want)
	commit()
	hear()
	victim.reaches("out", input.feed())
}

func TestKafkaARowLargerThanAMessageAndThanTheQueuesIsRepartitioned(t *testing.T) {
	const size = 5 << 20
	f := setup(t, 2)
	f.config.Memory, f.config.TopicConfig = 32<<20, map[string]string{"max.message.bytes": "100000"}
	app := f.start(func(b *topology.Builder) {
		large := kstream.MapValues(kstream.From(b, f.topic("in")), func(_, v string) (string, error) { return strings.Repeat(v, size), nil })
		moved := kstream.Repartition(kstream.WithValueSerde(large, serde.String()), "moved")
		kstream.To(kstream.MapValues(moved, func(_, v string) (string, error) { return fmt.Sprint(v[:1], strings.Count(v, v[:1])), nil }), f.topic("out"))
	})
	f.send("in", "a=x", "b=y", "a=z")
	app.reaches("out", map[string]string{"a": fmt.Sprint("z", size), "b": fmt.Sprint("y", size)})
	app.until("the repartition topic is purged", func() bool { return f.empty("app-moved-repartition") })
	app.stop()
}
