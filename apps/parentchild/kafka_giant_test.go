//go:build integration

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func TestKafkaAGiantFamilyComesOutWholeWhileTheOthersGoOn(t *testing.T) {
	t.Parallel()
	g := startGiant(t, max(fullSize(t), 150_000)) // more than an output's default limit holds
	g.pour(0)
	g.edit(2)
}

// BenchmarkKafkaGiantFamily reports the longest time from a change to a small
// family's child until a consumer has it. Children that come faster than the app
// can work delay the others as any backlog does, whatever their parents; the
// scattered flood shows how much of the delay is that.
func BenchmarkKafkaGiantFamily(b *testing.B) {
	measure := func(name string, run func(*testing.B, *giant)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g := startGiant(b, 1_000_000)
				run(b, g)
				g.stop()
			}
		})
	}
	measure("steady", func(b *testing.B, g *giant) {
		b.ReportMetric(g.pour(time.Second/50_000).Seconds(), "s-delay-pouring")
		b.ReportMetric(g.edit(3).Seconds(), "s-delay-editing")
	})
	measure("flood", func(b *testing.B, g *giant) { b.ReportMetric(g.pour(0).Seconds(), "s-delay-pouring") })
	measure("scattered", func(b *testing.B, g *giant) { b.ReportMetric(g.scatter().Seconds(), "s-delay-pouring") })
}

const (
	giantID       = "giant"
	giantLimit    = 128 << 20
	smallFamilies = 24 // enough for some to share each partition with the giant
	probeInterval = 50 * time.Millisecond
)

// A giant is the job with one huge family. Each of the small ones has a child
// whose value is the number of a probe.
type giant struct {
	tb      testing.TB
	cluster *kafkatest.Cluster
	alive   context.Context
	stop    func()
	log     syncBuffer
	family  ParentA

	ids      serde.Serde[string]
	children serde.Serde[Child]
	families serde.Serde[ParentA]

	mu       sync.Mutex
	probes   []time.Time // when each was sent
	answered [smallFamilies]int
	longest  time.Duration
	latest   []byte // of the giant's output
	writes   int
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startGiant(tb testing.TB, size int) *giant {
	c := kafkatest.Real(tb)
	for _, name := range []string{"children", "parents-a", "parents-b", "parents-c"} {
		c.CreateTopic(tb, name, 4)
	}
	output := c.CreateTopic(tb, "families-a", 4, "cleanup.policy=compact", fmt.Sprint("max.message.bytes=", giantLimit))
	registry := must(schemaregistry.Connect(c.RegistryURL))
	g := &giant{
		tb: tb, cluster: c, family: ParentA{ParentID: giantID},
		ids:      operator.Bind(avro.Of[string](registry), serde.Binding{Topic: output, Key: true}),
		children: operator.Bind(avro.Of[Child](registry, avro.Schema(schema("child.avsc"))), serde.Binding{Topic: c.Prefix + "children"}),
		families: operator.Bind(avro.Of[ParentA](registry, avro.Schema(schema("parent-a.avsc"))), serde.Binding{Topic: output}),
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range size {
		value := fmt.Sprintf("%016x%016x%016x", random.Uint64(), random.Uint64(), random.Uint64())
		g.family.Children = append(g.family.Children, Child{ChildID: fmt.Sprintf("child-%07d", i), ParentID: &g.family.ParentID, OtherValue: value})
	}
	for i := range smallFamilies {
		g.answered[i] = i
		g.sendParent(strconv.Itoa(i))
	}
	g.sendParent(giantID)

	o := must(parseFlags(flagsFor(c, "collect", tb.TempDir()), io.Discard))
	o.config.Logger = slog.New(slog.NewTextHandler(&g.log, nil))
	alive, end := context.WithCancelCause(tb.Context())
	var running sync.WaitGroup
	running.Go(func() { end(run(alive, o)) })
	running.Go(func() { end(g.follow(alive, output)) })
	g.alive, g.stop = alive, func() {
		end(nil)
		running.Wait()
	}
	tb.Cleanup(g.stop)
	g.probeUntil("the app has started", func() bool { return g.writes > 0 })
	return g
}

func (g *giant) record(topic, id string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: g.cluster.Prefix + topic, Key: must(g.ids.Append(nil, id)), Value: value}
}

func (g *giant) childRecord(c Child) *kgo.Record {
	return g.record("children", c.ChildID, must(g.children.Append(nil, c)))
}

func (g *giant) sendParent(id string) {
	g.send(g.record("parents-a", id, must(g.families.Append(nil, ParentA{ParentID: id}))))
}

func (g *giant) send(r *kgo.Record) {
	if err := g.cluster.Client.ProduceSync(g.tb.Context(), r).FirstErr(); err != nil {
		g.tb.Fatal(err)
	}
}

// follow reads the committed output until ctx ends.
func (g *giant) follow(ctx context.Context, output string) error {
	client := must(kgo.NewClient(kgo.SeedBrokers(g.cluster.Brokers...), kgo.ConsumeTopics(output), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.BrokerMaxReadBytes(2*giantLimit)))
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(g.note)
	}
}

func (g *giant) note(r *kgo.Record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if must(g.ids.Decode(r.Key)) == giantID {
		g.latest = r.Value
		g.writes++
		return
	}
	for _, child := range must(g.families.Decode(r.Value)).Children {
		probe := must(strconv.Atoi(child.OtherValue))
		// It answers the earlier probes of its family too, and the first waited longest.
		if first := &g.answered[probe%smallFamilies]; *first <= probe {
			g.longest, *first = max(g.longest, time.Since(g.probes[*first])), probe+smallFamilies
		}
	}
}

// probeUntil keeps changing the small families until done, and then waits for
// every change to come out. It returns the longest that one took.
func (g *giant) probeUntil(what string, done func() bool) time.Duration {
	locked := func(f func() bool) bool {
		if g.alive.Err() != nil {
			g.tb.Fatalf("stopped before %s: %v\n%s", what, context.Cause(g.alive), &g.log)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		return f()
	}
	ticks, deadline := time.Tick(probeInterval), time.Now().Add(timeout)
	for ; !locked(done); <-ticks {
		if time.Now().After(deadline) {
			g.tb.Fatalf("gave up waiting until %s\n%s", what, &g.log)
		}
		g.mu.Lock()
		probe := len(g.probes)
		g.probes = append(g.probes, time.Now())
		g.mu.Unlock()
		parent := strconv.Itoa(probe % smallFamilies)
		g.send(g.childRecord(Child{ChildID: "of-" + parent, ParentID: &parent, OtherValue: strconv.Itoa(probe)}))
	}
	kafkatest.Eventually(g.tb, "every small family is up to date", func() bool {
		return locked(func() bool { return slices.Min(g.answered[:]) >= len(g.probes) })
	})
	if log := g.log.String(); strings.Contains(log, "a commit failed") {
		g.tb.Fatalf("a commit failed before %s:\n%s", what, log)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	longest := g.longest
	g.longest = 0
	return longest
}

// whole returns the condition that the giant's output is as it should now be.
func (g *giant) whole() func() bool {
	want, seen, equal := must(g.families.Append(nil, g.family)), 0, false
	return func() bool {
		if seen != g.writes {
			seen, equal = g.writes, bytes.Equal(g.latest, want)
		}
		return equal
	}
}

// pour sends all the giant's children, one in each interval.
func (g *giant) pour(interval time.Duration) time.Duration {
	whole := g.whole()
	sending, stop := g.sendChildren(interval)
	defer stop()
	return g.probeUntil("the giant is whole", func() bool { return sending.Err() != nil && whole() })
}

// scatter sends the same children at once, to many parents that do not exist.
func (g *giant) scatter() time.Duration {
	for i := range g.family.Children {
		g.family.Children[i].ParentID = new(fmt.Sprint("p", i%10_000))
	}
	sending, stop := g.sendChildren(0)
	defer stop()
	return g.probeUntil("the children are sent", func() bool { return sending.Err() != nil })
}

// sendChildren works in the background, and ends the context when it is done.
func (g *giant) sendChildren(interval time.Duration) (sending context.Context, stop func()) {
	client := must(kgo.NewClient(kgo.SeedBrokers(g.cluster.Brokers...)))
	sending, sent := context.WithCancel(context.Background())
	go func() {
		defer sent()
		start := time.Now()
		for i, child := range g.family.Children {
			time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
			client.Produce(g.alive, g.childRecord(child), nil) // one that is lost leaves the family short
		}
		_ = client.Flush(g.alive)
	}()
	return sending, func() {
		client.Close()
		<-sending.Done()
	}
}

// edit keeps changing single children until the giant has been written some more times.
func (g *giant) edit(writes int) time.Duration {
	g.mu.Lock()
	writes += g.writes
	g.mu.Unlock()
	edits := 0
	longest := g.probeUntil("the giant is written again", func() bool {
		child := &g.family.Children[edits*7919%len(g.family.Children)]
		edits++
		child.OtherValue = fmt.Sprintf("%048d", edits)
		g.cluster.Client.Produce(g.alive, g.childRecord(*child), nil)
		return g.writes >= writes
	})
	return max(longest, g.probeUntil("the giant has every edit", g.whole()))
}
