package streams_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func (r *run) ready() {
	r.f.t.Helper()
	r.until("it is ready", func() bool { return r.Status().NotReady == "" })
}

// unready also checks that the reason is not taken for one to restart.
func (r *run) unready(why string) {
	r.f.t.Helper()
	var s streams.Status
	r.until("it is not ready: "+why, func() bool {
		s = r.Status()
		return strings.Contains(s.NotReady, why)
	})
	if s.Unhealthy != "" {
		r.f.t.Errorf("it is unhealthy: %s", s.Unhealthy)
	}
}

func (r *run) topic(name string) streams.TopicStatus {
	r.f.t.Helper()
	topics := r.Status().Topics
	i := slices.IndexFunc(topics, func(s streams.TopicStatus) bool { return s.Name == r.f.Prefix+name })
	if i < 0 {
		r.f.t.Fatalf("topic %s is not among %+v", name, topics)
	}
	return topics[i]
}

func (r *run) task(input string, partition int32) streams.TaskStatus {
	for _, task := range r.Status().Tasks {
		if task.TaskName == (streams.TaskName{Sub: r.f.Prefix + input, Partition: partition}) {
			return task
		}
	}
	return streams.TaskStatus{}
}

func (r *run) lags(committed, lag int64) {
	r.f.t.Helper()
	want := []streams.InputStatus{{Topic: r.f.Prefix + "in", Committed: committed, Lag: lag}}
	r.until(fmt.Sprint("the input stands at ", want), func() bool { return reflect.DeepEqual(r.task("in", 0).Inputs, want) })
}

func TestKafkaStatusCountsOnlyWhatWasCommitted(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "copies", 1, "max.message.bytes=1000")
	f.config.OnFailure = deadLetterAll
	f.send("in", "a=1", "b=garbage", "b=1", "c=refused", "c=refused", "d="+strings.Repeat("v", 500))
	app := f.start(f.countThenRefuse)
	app.reaches("by-key", map[string]string{"a": "1", "b": "1", "d": "1"})
	app.stop()

	for name, want := range map[string]string{
		"in":                       "input 6 0",
		"app-by-value-repartition": "repartition 3 3", // the refused ones were taken back
		"app-key-counts-changelog": "changelog 0 3",
		"copies":                   "output 0 3",
		"app-dead-letters":         "output 0 3",
	} {
		if s := app.topic(name); fmt.Sprint(s.Role, " ", s.Read, " ", s.Written) != want {
			t.Errorf("topic %s has %+v, want %s", name, s, want)
		}
	}
	if copies := app.topic("copies"); copies.Limit != 1000 || copies.Largest != 1+500+128 || copies.Latency.Count != 3 {
		t.Errorf("the output has %+v", copies)
	}
	s, reasons := app.Status(), map[string]int64{}
	for _, drop := range s.Drops {
		reasons[drop.Reason] += drop.Count
	}
	if want := map[string]int64{"undecodable, dead-lettered": 1, "user error, dead-lettered": 2}; !reflect.DeepEqual(reasons, want) || s.DeadLetters != 3 {
		t.Errorf("got %d dead letters and the drops %v, want 3 and %v", s.DeadLetters, reasons, want)
	}
	if s.CommitTime.Count < 2 || s.CommitTime.Seconds <= 0 || s.Unhealthy != "stopped" || s.NotReady != "stopped" {
		t.Errorf("after the stop: %+v", s)
	}
}

func TestKafkaLatencyRunsFromTheRecordsTimestamp(t *testing.T) {
	f := setup(t, 1)
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Key: []byte("k"), Value: []byte("v"), Timestamp: time.Now().Add(-20 * time.Minute)}})
	app := f.start(func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) })
	app.reaches("out", map[string]string{"k": "v"})
	app.stop()
	latency := app.topic("out").Latency
	if latency.Count != 1 || latency.Seconds < 1200 || latency.Seconds > 1800 {
		t.Errorf("got %+v, want one of twenty minutes", latency)
	}
	for _, b := range latency.Buckets {
		if (b.Count == 1) != (b.Seconds > 1200) {
			t.Errorf("the bucket up to %v s holds %d", b.Seconds, b.Count)
		}
	}
}

func TestKafkaLagGrowsThoughNothingIsFetched(t *testing.T) {
	f := setup(t, 1)
	gate := newGate(t, 1<<60)
	f.config.ClientOptions = []kgo.Opt{gate.dialer(kmsg.Fetch, nil)}
	f.send("in", "a=x", "b=x")
	app := f.start(f.byKey)
	app.lags(2, 0)

	gate.passes.Store(0)
	app.until("a fetch is held up", func() bool { return gate.passes.Load() < 0 })
	f.send("in", "a=x", "b=x", "c=x")
	app.lags(2, 3)
	gate.open()
	app.lags(5, 0)
	app.until("the store is measured", func() bool {
		store := app.Status().Stores[0]
		return store.Name == "counts" && store.Bytes > 0 && store.Hits >= 3 && store.Misses == 0
	})
}

// A cable is a network that can be unplugged.
type cable struct {
	mu    sync.Mutex
	out   bool
	conns []net.Conn
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the cable is out")}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

func (c *cable) plug(in bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = !in
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.conns = nil
}

func TestKafkaAnInstanceIsNotReadyWhileKafkaIsAway(t *testing.T) {
	f := setup(t, 1)
	network := &cable{out: true}
	f.config.ClientOptions = []kgo.Opt{kgo.Dialer(network.dial)}
	app := f.start(f.byKey)
	app.unready("the cable is out")
	network.plug(true)
	app.ready()
	network.plug(false)
	app.unready("waiting for Kafka")
	network.plug(true)
	app.ready()
	app.stop()
}

func TestKafkaAFailedCommitIsCountedAndItsWorkIsNot(t *testing.T) {
	f := setup(t, 1)
	trap := &trap{request: kmsg.EndTxn}
	f.config.InstanceID, f.config.ClientOptions = "one", []kgo.Opt{dialInto(trap)}
	app := f.start(f.byKey)
	app.ready()
	app.reaches("out", nil)
	trap.arm(func() bool { return fenceProducer(f) })
	f.send("in", "doomed=x")
	app.until("a commit has failed", func() bool { return app.Status().Aborts > 0 })
	app.reaches("out", map[string]string{"doomed": "1"})
	app.stop()
	if in, out := app.topic("in"), app.topic("out"); in.Read != 1 || out.Written != 1 {
		t.Errorf("%d read and %d written, want one of each", in.Read, out.Written)
	}
}

func TestKafkaAnAppThatHasFailedSaysWhy(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "k=garbage")
	app := f.start(f.countThenRefuse)
	_ = app.fails("it is garbage")
	if s := app.Status(); !strings.Contains(s.Unhealthy, "it is garbage") || s.NotReady != s.Unhealthy {
		t.Errorf("unhealthy: %q; not ready: %q", s.Unhealthy, s.NotReady)
	}
}

func TestStatusHasTheStepsBeforeRun(t *testing.T) {
	b := topology.New()
	setup(t, 1).counting(b)
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{AppID: "app", Brokers: []string{"127.0.0.1:1"}})
	if err != nil {
		t.Fatal(err)
	}
	s := app.Status()
	if s.Unhealthy != "" || s.NotReady == "" {
		t.Errorf("unhealthy: %q; not ready: %q", s.Unhealthy, s.NotReady)
	}
	const shuffle = "app-by-value-repartition"
	at := slices.IndexFunc(s.Steps, func(step streams.StepStatus) bool { return step.Writes == shuffle })
	if at < 1 || s.Steps[at].Reads != shuffle || s.Steps[at].Sub != shuffle || !slices.Equal(s.Steps[at].From, []int{at - 1}) || s.Steps[at+1].Store != "counts" {
		t.Errorf("the steps are %+v", s.Steps)
	}
}
