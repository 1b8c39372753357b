package ktable_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// parentOf reads a child's value as its parent's key, then perhaps "/" and more.
func parentOf(_, child string) (string, bool) {
	if child == "panic" {
		panic("no parent")
	}
	parent, _, _ := strings.Cut(child, "/")
	return parent, parent != "null"
}

func withParent(_, child, parent string, has bool) (string, error) {
	switch {
	case parent == "bad":
		return "", errors.New("a bad parent")
	case !has:
		parent = "none"
	}
	return child + "+" + parent, nil
}

func leftReferring(ref func(_, child string) (string, bool)) *topology.Builder {
	b := topology.New()
	ktable.To(ktable.ForeignKeyLeftJoin(ktable.From(b, children), ktable.From(b, parents), "fk", ref, withParent), joined)
	return b
}

func innerReferring() *topology.Builder {
	b := topology.New()
	ktable.To(ktable.ForeignKeyJoin(ktable.From(b, children), ktable.From(b, parents), "fk", parentOf, operatortest.Concat), joined)
	return b
}

func TestRowThatDropsItsForeignKeyStopsFollowingIt(t *testing.T) {
	d := operatortest.Start(t, leftReferring(parentOf), streamstest.Config{})
	streamstest.Send(d, parents, "P", "p")
	for _, step := range [][2]string{{"null", "c1=null+none"}, {"P", "c1=P+p"}, {"null", "c1=null+none"}} {
		streamstest.Send(d, children, "c1", step[0])
		operatortest.WantWrites(t, d, joined, step[1])
	}
	streamstest.Send(d, parents, "P", "p2")
	operatortest.WantWrites(t, d, joined)
}

func TestInnerForeignKeyJoinWritesOnlyWhatChanges(t *testing.T) {
	d := operatortest.Start(t, innerReferring(), streamstest.Config{})
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "c2", "null")
	streamstest.Delete(d, children, "c3")
	operatortest.WantWrites(t, d, joined)
	for _, value := range []string{"p1", "p2", "p3"} {
		streamstest.Send(d, parents, "P", value)
	}
	operatortest.WantWrites(t, d, joined, "c1=P+p3")
	streamstest.Send(d, children, "c1", "P/edited")
	operatortest.WantWrites(t, d, joined, "c1=P/edited+p3")
	streamstest.Delete(d, parents, "P")
	operatortest.WantWrites(t, d, joined, "c1=∅")
	streamstest.Delete(d, children, "c1")
	operatortest.WantWrites(t, d, joined)
}

// A relay runs each sub-topology as one task, and moves records between them only
// when it is told to.
type relay struct {
	t       *testing.T
	subs    []*task.Sub
	tasks   []*operatortest.Task
	offsets map[string]int64
	waiting map[string][]task.Record

	backpressure atomic.Bool
}

const (
	leftRows      = "app-fk-left-repartition"
	rightRows     = "app-fk-right-repartition"
	subscriptions = "app-fk-subscriptions-repartition"
	answers       = "app-fk-answers-repartition"
)

func startRelay(t *testing.T, b *topology.Builder) *relay {
	r := &relay{t: t, subs: operatortest.Plan(t, b).Subs, offsets: map[string]int64{}, waiting: map[string][]task.Record{}}
	env := task.Env{Backpressure: func(string) *atomic.Bool { return &r.backpressure }}
	for _, sub := range r.subs {
		r.tasks = append(r.tasks, operatortest.StartTask(t, sub, env))
	}
	return r
}

// feed gives records to the task that reads a topic, and returns that task.
func (r *relay) feed(topic string, records []task.Record) *operatortest.Task {
	records = slices.Clone(records)
	for i := range records {
		records[i].Offset = r.offsets[topic]
		r.offsets[topic]++
	}
	for i, sub := range r.subs {
		if input := slices.IndexFunc(sub.Inputs, func(in task.Input) bool { return in.Topic == topic }); input >= 0 {
			r.tasks[i].Feed(input, records, false)
			return r.tasks[i]
		}
	}
	r.t.Fatalf("no task reads %q", topic)
	return nil
}

func (r *relay) commit(task *operatortest.Task, budget func(int) bool) {
	operatortest.Must(r.t, task.Run(budget))
	for _, write := range task.Commit(operatortest.Unlimited).Writes {
		r.waiting[write.Topic] = append(r.waiting[write.Topic], write.Records...)
	}
}

func (r *relay) take(topic string) []task.Record {
	defer delete(r.waiting, topic)
	return r.waiting[topic]
}

func (r *relay) send(topic string, pairs ...string) {
	r.commit(r.feed(topic, operatortest.Log(r.offsets[topic], pairs...)), operatortest.Unlimited)
}

// pass has the records that wait in each topic processed and committed.
func (r *relay) pass(topics ...string) {
	for _, topic := range topics {
		r.commit(r.feed(topic, r.take(topic)), operatortest.Unlimited)
	}
}

func (r *relay) written() []string {
	return operatortest.Written(&task.Work{Writes: []task.Write{{Records: r.take("joined")}}})
}

func TestMovedRowEndsWithItsNewPartnerWhicheverAnswersFirst(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		for _, b := range []*topology.Builder{leftReferring(parentOf), innerReferring()} {
			r := startRelay(t, b)
			r.send("parents", "P1=p1", "P2=p2")
			r.pass(rightRows)
			var held [][]task.Record
			for _, child := range []string{"c1=P1", "c1=P2"} {
				r.send("children", child)
				r.pass(leftRows, subscriptions)
				held = append(held, r.take(answers))
			}
			for _, i := range order {
				r.commit(r.feed(answers, held[i]), operatortest.Unlimited)
			}
			operatortest.WantEqual(t, r.written(), []string{"c1=P2+p2"})
		}
	}
}

func TestLateAnswerDoesNotBringADeletedRowBack(t *testing.T) {
	r := startRelay(t, leftReferring(parentOf))
	r.send("children", "c1=P")
	r.pass(leftRows, subscriptions)
	r.send("children", "c1=∅")
	r.pass(leftRows, answers, subscriptions, answers)
	operatortest.WantEqual(t, r.written(), nil)
}

func TestRightRowThatComesAndGoesInOneCommitIsTakenBack(t *testing.T) {
	r := startRelay(t, leftReferring(parentOf))
	r.send("children", "c1=P")
	r.pass(leftRows)
	r.send("parents", "P=p")
	for _, topic := range []string{rightRows, subscriptions} {
		operatortest.Must(t, r.feed(topic, r.take(topic)).Run(operatortest.Unlimited))
	}
	r.send("parents", "P=∅")
	r.pass(rightRows, answers)
	operatortest.WantEqual(t, r.written(), []string{"c1=P+none"})
}

func TestChangeReachesManyLeftStatesInBoundedCommitsAcrossRestarts(t *testing.T) {
	for name, c := range map[string]struct{ referrers, valueSize, mostPerCommit int }{
		"small rows": {3000, 1, 512},
		"large rows": {30, 100 << 10, 6},
	} {
		t.Run(name, func(t *testing.T) {
			r, value := startRelay(t, innerReferring()), strings.Repeat("p", c.valueSize)
			var rows, want, got []string
			for i := range c.referrers {
				rows, want = append(rows, fmt.Sprintf("c%04d=P", i)), append(want, fmt.Sprintf("c%04d=P+%s", i, value))
			}
			r.send("children", rows...)
			r.pass(leftRows, subscriptions, answers)
			r.send("parents", "P="+value)
			for task := r.feed(rightRows, r.take(rightRows)); task.Ready(); task.Restart() {
				r.commit(task, operatortest.Budget(1))
				r.pass(answers)
				written := r.written()
				got = append(got, written...)
				if len(written) > c.mostPerCommit {
					t.Fatalf("one commit reached %d referrers", len(written))
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%d rows were written; want each of the %d once", len(got), len(want))
			}
		})
	}
}

func TestManyLeftStatesFollowTheirRowOnTheASeed(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			d, want := operatortest.Start(t, leftReferring(parentOf), streamstest.Config{Seed: seed}), map[string]string{}
			for round, parent := range []string{"p1", "p2", "none"} {
				for i := range 300 {
					key := fmt.Sprint(i, "-", round)
					streamstest.Send(d, children, key, "P")
					want[key] = ""
				}
				streamstest.Send(d, parents, "P", parent)
				if parent == "none" {
					streamstest.Delete(d, parents, "P")
				}
				for key := range want {
					want[key] = "P+" + parent
				}
				operatortest.WantTable(t, d, joined, want)
			}
		})
	}
}

func TestForeignKeyJoinIsFullWhateverPlacedItsInputs(t *testing.T) {
	referring := func(left, right textTable) textTable {
		return ktable.ForeignKeyJoin(left, right, "fk", func(key, _ string) (string, bool) { return key, true }, operatortest.Concat)
	}
	config := streamstest.Config{Partitions: 12, TopicPartitions: map[string]int32{"parents": 5}}
	for name, partitioner := range otherPartitioners {
		t.Run(name, func(t *testing.T) {
			producer := topology.NewTopic("parents", schemaID(7), serde.String(), topology.PartitionedBy(partitioner))
			d, full := meet(t, referring, config, keyedBy("parents", schemaID(7)), producer, keyedBy("children", schemaID(41)))
			operatortest.WantTable(t, d, joined, full)
		})
	}
}

func TestForeignKeyRowHasTheLaterTimeOfItsSides(t *testing.T) {
	d := operatortest.Start(t, innerReferring(), streamstest.Config{})
	streamstest.SendRecord(d, parents, recordAt("P", "p", 20))
	operatortest.Must(t, d.Commit())
	for _, step := range []struct {
		topic      topology.Topic[string, string]
		key        string
		time, want int64
	}{{children, "c1", 10, 20}, {children, "c1", 30, 30}, {parents, "P", 25, 30}, {parents, "P", 40, 40}} {
		streamstest.SendRecord(d, step.topic, recordAt(step.key, "P", step.time))
		operatortest.WantEqual(t, operatortest.Records(t, d, joined)[0].Time.UnixMilli(), step.want)
	}
}

func recordAt(key, value string, millis int64) topology.Record[string, string] {
	return topology.Record[string, string]{Key: key, Value: value, NullValue: value == "∅", Time: time.UnixMilli(millis)}
}

func TestRowLeavesTheKeyThatItReallyReferredTo(t *testing.T) {
	d := operatortest.Start(t, leftReferring(parentOf), streamstest.Config{})
	streamstest.Send(d, parents, "Q", "q")
	streamstest.Send(d, children, "c1", "P")
	operatortest.WantWrites(t, d, joined, "c1=P+none")
	operatortest.Must(t, d.Restart(operatortest.Build(t, leftReferring(func(_, _ string) (string, bool) { return "Q", true }))))
	streamstest.Send(d, children, "c1", "P")
	operatortest.WantWrites(t, d, joined, "c1=P+q")
	streamstest.Send(d, parents, "P", "p")
	operatortest.WantWrites(t, d, joined)
}

func TestForeignKeyJoinThatChangesItsKindGainsAndLosesItsOrphans(t *testing.T) {
	start := func(b *topology.Builder) *streamstest.Driver {
		d := operatortest.Start(t, b, streamstest.Config{})
		streamstest.Send(d, parents, "P", "p")
		streamstest.Send(d, children, "child", "P/1")
		streamstest.Send(d, children, "orphan", "Q/2")
		operatortest.Must(t, d.Commit())
		return d
	}
	d := start(innerReferring())
	for i, release := range []*topology.Builder{leftReferring(parentOf), innerReferring()} {
		want, err := streamstest.Table(start(release), joined)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, len(want), 2-i)
		operatortest.Must(t, d.Restart(operatortest.Build(t, release)))
		operatortest.WantTable(t, d, joined, want)
	}
}

func TestForeignKeyJoinFollowsTheFailurePolicy(t *testing.T) {
	d := operatortest.Start(t, leftReferring(parentOf), streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.Send(d, children, "c1", "P")
	operatortest.WantWrites(t, d, joined, "c1=P+none")
	streamstest.Send(d, children, "c1", "panic")
	streamstest.Send(d, parents, "P", "bad")
	operatortest.WantWrites(t, d, joined)
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, skipped": 1, "user error, key held back": 1})
	streamstest.Send(d, parents, "P", "p")
	operatortest.WantWrites(t, d, joined, "c1=P+p")

	d = operatortest.Start(t, leftReferring(parentOf), streamstest.Config{})
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, parents, "P", "bad")
	operatortest.WantError(t, d.Commit(), `ForeignKeyLeftJoin "fk": key "c1": a bad parent`)
}

func TestForeignKeyFunctionsMayNotChangeTheirValues(t *testing.T) {
	for _, culprit := range []string{"ref", "f"} {
		b, lists := topology.New(), operatortest.JSON[[]string]("lists")
		rows := ktable.From(b, lists)
		spoil := func(who string, list []string) {
			if who == culprit {
				list[0] = "changed"
			}
		}
		ktable.To(ktable.ForeignKeyJoin(rows, rows, "fk", func(key string, list []string) (string, bool) {
			spoil("ref", list)
			return key, true
		}, func(key string, _, right []string) (string, error) {
			spoil("f", right)
			return key, nil
		}), joined)
		d := operatortest.Start(t, b, streamstest.Config{})
		streamstest.Send(d, lists, "a", []string{"a"})
		operatortest.WantError(t, d.Commit(), `ForeignKeyJoin "fk"`, "changed a value")
	}
}

func TestBuildReportsEachMistakeInAForeignKeyJoinOnce(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, children)
	bare := ktable.MapValues(rows, func(_, v string) (string, error) { return v, nil })
	ktable.ForeignKeyJoin[string, string, string, string, string](bare, bare, "a b", nil, nil, ktable.EveryUpdate())
	ktable.ForeignKeyJoin(ktable.Repartition(rows, "fk-left"), rows, "fk", parentOf, operatortest.Concat)
	_, err := b.Build()
	mistakes := []string{
		"ASCII letters", "left table's values have no serde", "right table's values have no serde", "gives the foreign key is nil",
		"that joins is nil", "does not take the option EveryUpdate", "the name is taken by Repartition",
	}
	operatortest.WantError(t, err, mistakes...)
	operatortest.WantEqual(t, strings.Count(err.Error(), "\n")+1, len(mistakes))

	b, other := topology.New(), topology.New()
	ktable.ForeignKeyJoin(ktable.From(b, children), ktable.From(other, parents), "fk", parentOf, operatortest.Concat)
	for _, builder := range []*topology.Builder{b, other} {
		_, err = builder.Build()
		operatortest.WantError(t, err, "do not come from one Builder")
	}
}

// BenchmarkForeignKeyJoin gives the time for a result, through the test driver.
func BenchmarkForeignKeyJoin(b *testing.B) {
	const referrers, referred = 10_000, 100
	for _, changing := range []string{"left", "right"} {
		b.Run(changing, func(b *testing.B) {
			d, round := operatortest.Start(b, innerReferring(), streamstest.Config{}), 0
			change := func(side string) {
				round++
				for i := range referrers {
					if side == "left" {
						streamstest.Send(d, children, fmt.Sprint(i), fmt.Sprint((i+round)%referred))
					} else if i < referred {
						streamstest.Send(d, parents, fmt.Sprint(i), fmt.Sprint(round))
					}
				}
				operatortest.Must(b, d.Commit())
			}
			change("right")
			change("left")
			for b.Loop() {
				change(changing)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*referrers), "ns/result")
		})
	}
}
