package streams_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// A countInput feeds the counting job, and knows what it must come to.
type countInput struct {
	f      *fixture
	counts map[string]int
}

func (f *fixture) countInput() *countInput { return &countInput{f, map[string]int{}} }

func (t *countInput) feed() {
	var records []string
	for i := range 200 {
		value := fmt.Sprint("v", i%17)
		records = append(records, fmt.Sprint(i, "=", value))
		t.counts[value]++
	}
	t.f.send("in", records...)
}

func (t *countInput) want() map[string]string {
	want := map[string]string{}
	for value, n := range t.counts {
		want[value] = strconv.Itoa(n)
	}
	return want
}

// A trap runs a function just before the app sends a request of some kind.
type trap struct {
	request kmsg.Key
	spring  atomic.Pointer[func() (loseReply bool)]
}

func (t *trap) arm(spring func() (loseReply bool)) { t.spring.Store(&spring) }

// freeze returns once the request that follows provoke is held up.
func (t *trap) freeze(test *testing.T, provoke func()) (thaw func()) {
	frozen := make(chan struct{})
	thawed, thaw := context.WithCancel(test.Context())
	t.arm(func() bool {
		close(frozen)
		<-thawed.Done()
		return false
	})
	provoke()
	<-frozen
	return thaw
}

func dialInto(traps ...*trap) kgo.Opt {
	return kafkatest.WrapConns(func(conn net.Conn) net.Conn {
		for _, t := range traps {
			conn = &trappedConn{Conn: conn, trap: t}
		}
		return conn
	})
}

type trappedConn struct {
	net.Conn
	trap *trap
	deaf atomic.Bool
}

func (c *trappedConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == c.trap.request {
		if spring := c.trap.spring.Swap(nil); spring != nil {
			c.deaf.Store((*spring)())
		}
	}
	return c.Conn.Write(request)
}

func (c *trappedConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.deaf.Load() {
		return 0, errors.New("the reply was lost") // not one that the client retries
	}
	return n, err
}

func TestKafkaACommitThatIsStuckTimesOutAndIsMadeAgain(t *testing.T) {
	f := setup(t, 1)
	gate := newGate(t, 1<<60)
	f.config.ClientOptions = []kgo.Opt{gate.dialer(kmsg.Produce, []byte("stuck")), kgo.TransactionTimeout(2 * time.Second), kgo.ProducerBatchCompression(kgo.NoCompression())}
	app := f.start(f.byKey)
	app.ready()
	gate.passes.Store(0)
	f.send("in", "stuck=x")
	app.until("a commit has failed", func() bool { return app.Status().Aborts > 0 })
	gate.open()
	app.reaches("out", map[string]string{"stuck": "1"})
	app.stop()
}

// fenceProducer is a trap's spring for the instance "one".
func fenceProducer(f *fixture) (loseReply bool) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = new(f.config.AppID+"/one"), 10_000
	_, _ = request.RequestWith(f.t.Context(), f.Client) // it aborts the transaction, whatever it answers
	return false
}

func TestKafkaACommitThatGoesWrongIsNeitherLostNorDoubled(t *testing.T) {
	loseReply := func(*fixture) bool { return true }
	expel := func(f *fixture) bool {
		if _, err := f.Admin.LeaveGroup(f.t.Context(), kadm.LeaveGroup(f.config.AppID).InstanceIDs("one")); err != nil {
			f.t.Error(err)
		}
		return false
	}
	for name, c := range map[string]struct {
		before kmsg.Key
		fault  func(*fixture) bool
	}{
		"the reply to the commit is lost":  {kmsg.EndTxn, loseReply},
		"the reply to the offsets is lost": {kmsg.TxnOffsetCommit, loseReply},
		"the transaction is aborted":       {kmsg.EndTxn, fenceProducer},
		"the instance is expelled":         {kmsg.TxnOffsetCommit, expel},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 2)
			trap, input := &trap{request: c.before}, f.countInput()
			f.config.InstanceID, f.config.ClientOptions = "one", []kgo.Opt{dialInto(trap)}
			app := f.start(f.counting)
			input.feed()
			app.reaches("out", input.want())

			// The first commit takes the records to the repartition topic, and the
			// second counts them. Each gets its fault.
			for spared := range 2 {
				var spring func() bool
				spring = func() bool {
					spared--
					if spared >= 0 {
						trap.arm(spring)
						return false
					}
					return c.fault(f)
				}
				failures := strings.Count(f.log.String(), "a commit failed")
				trap.arm(spring)
				input.feed()
				app.until("a commit fails", func() bool { return strings.Count(f.log.String(), "a commit failed") > failures })
				app.reaches("out", input.want())
			}
			app.stop()
		})
	}
}

func TestKafkaAZombieCannotCommitWhatItsSuccessorHasRedone(t *testing.T) {
	f := setup(t, 1)
	trap, input := &trap{request: kmsg.Produce}, f.countInput()
	f.config.InstanceID, f.config.ClientOptions = "zombie", []kgo.Opt{dialInto(trap)}
	zombie := f.start(f.counting)
	input.feed()
	zombie.reaches("out", input.want())

	thaw := trap.freeze(t, input.feed)
	_, err := f.Admin.LeaveGroup(t.Context(), kadm.LeaveGroup(f.config.AppID).InstanceIDs("zombie"))
	f.check(err)
	f.config.InstanceID, f.config.ClientOptions, f.config.StateDir = "successor", nil, t.TempDir()
	successor := f.start(f.counting)
	successor.reaches("out", input.want())

	thaw()
	zombie.logs("a commit failed")
	input.feed()
	zombie.reaches("out", input.want())
	zombie.stop()
	successor.stop()
}

func TestKafkaAZombieDoesNotTakeItsSuccessorsPurgeForALoss(t *testing.T) {
	const topic = "app-by-value-repartition"
	f := setup(t, 1)
	fetches, heartbeats, input := &trap{request: kmsg.Fetch}, &trap{request: kmsg.Heartbeat}, f.countInput()
	f.config.InstanceID, f.config.ClientOptions = "zombie", []kgo.Opt{dialInto(fetches, heartbeats)}
	zombie := f.start(f.counting)
	input.feed()
	zombie.reaches("out", input.want())

	hear, fetch := heartbeats.freeze(t, func() {}), fetches.freeze(t, func() {})
	_, err := f.Admin.LeaveGroup(t.Context(), kadm.LeaveGroup(f.config.AppID).InstanceIDs("zombie"))
	f.check(err)
	f.config.InstanceID, f.config.ClientOptions, f.config.StateDir = "successor", nil, t.TempDir()
	successor := f.start(f.counting)
	input.feed()
	successor.reaches("out", input.want())
	successor.until("the repartition topic is purged", func() bool { return f.empty(topic) })

	starts := strings.Count(f.log.String(), "starting tasks")
	fetch()
	zombie.until("it has recovered, still unaware that it is out", func() bool { return strings.Count(f.log.String(), "starting tasks") > starts })
	hear()
	input.feed()
	zombie.reaches("out", input.want())
	zombie.stop()
	successor.stop()
}

func TestKafkaInstancesComeAndGoWhileInputFlows(t *testing.T) {
	f := setup(t, 4)
	input := f.countInput()
	members := func(n int) func() bool {
		return func() bool {
			input.feed()
			groups, err := f.Admin.DescribeGroups(t.Context(), f.config.AppID)
			f.check(err)
			working := 0
			for _, m := range groups[f.config.AppID].Members {
				if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) == 2 && len(assigned.Topics[0].Partitions) == 4/n {
					working++
				}
			}
			return working == n
		}
	}
	first := f.start(f.counting)
	first.until("one instance has every task", members(1))
	for range 2 {
		f.config.StateDir = t.TempDir()
		second := f.start(f.counting)
		second.until("the two share the tasks", members(2))
		input.feed()
		second.reaches("out", input.want())
		input.feed()
		second.stop()
		first.until("the first has every task again", members(1))
	}
	first.reaches("out", input.want())
	first.stop()
}

func TestKafkaAnInstanceFencedByItsTwinStopsForGood(t *testing.T) {
	f := setup(t, 2)
	input := f.countInput()
	f.config.InstanceID = "same"
	older := f.start(f.counting)
	input.feed()
	older.reaches("out", input.want())

	f.config.StateDir = t.TempDir()
	newer := f.start(f.counting)
	input.feed()
	wantIs(t, older.fails(`instance "same"`), streams.ErrFenced)
	input.feed()
	newer.reaches("out", input.want())
	newer.stop()
}
