package streams_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Were the store ahead of the output, the replayed record would leave the maximum
// as it is, and a table that skips unchanged values would never pass it on.
func TestKafkaAChangeThatAReplayWouldFindMadeAppearsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		before kmsg.Key
		abort  bool // or else the reply is lost
	}{
		"cut after the changelog is written": {kmsg.TxnOffsetCommit, true},
		"cut before the commit":              {kmsg.EndTxn, true},
		"cut after the commit":               {kmsg.EndTxn, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 1)
			maximum := func(b *topology.Builder) {
				byKey := kstream.GroupByKey(kstream.From(b, f.topic("in")), "by-key")
				ktable.To(kstream.Reduce(byKey, "maximum", func(_, a, b string) (string, error) { return max(a, b), nil }), f.topic("out"))
			}
			trap := &trap{request: c.before}
			f.config.InstanceID, f.config.ClientOptions = "one", []kgo.Opt{dialInto(trap)}
			f.send("in", "k=1")
			cut := f.start(maximum)
			cut.reaches("out", map[string]string{"k": "1"})

			trap.arm(func() (loseReply bool) {
				cut.cancel() // so that it saves its stores and does not try again
				if c.abort {
					request := kmsg.NewPtrInitProducerIDRequest()
					request.TransactionalID, request.TransactionTimeoutMillis = new(f.config.AppID+"/one"), 10_000
					_, _ = request.RequestWith(t.Context(), f.Client) // it aborts the transaction, whatever it answers
				}
				return !c.abort
			})
			f.send("in", "k=5")
			kafkatest.Eventually(t, "the app stops", cut.ended)
			if !strings.Contains(f.log.String(), "a commit failed") {
				t.Fatalf("the commit was not cut, and the app stopped with %v", cut.err)
			}

			app := f.start(maximum)
			app.reaches("out", map[string]string{"k": "5"})
			app.stop()
			if got := f.history("out"); got != "k=1 k=5" {
				t.Errorf("the output is %q, want each value once", got)
			}
		})
	}
}

func TestKafkaATaskThatComesBackContinuesFromWhatTheOtherInstanceMade(t *testing.T) {
	for standbys := range 2 {
		t.Run(fmt.Sprint(standbys, " standbys"), func(t *testing.T) {
			f := setup(t, 2)
			f.config.Standbys = standbys
			step := func(r *run, count string) {
				t.Helper()
				want := map[string]string{}
				var records []string
				for key := range strings.SplitSeq("abcdefgh", "") { // enough for both partitions
					records, want[key] = append(records, key+"=v"), count
				}
				f.send("in", records...)
				r.reaches("keys", want)
			}
			counting := func(b *topology.Builder) { f.countByKey(kstream.From(b, f.topic("in"))) }
			x := f.start(counting)
			step(x, "1")
			step(x, "2") // from its cache

			f.config.StateDir = t.TempDir()
			y := f.start(counting)
			y.until("each has a task", func() bool { return f.busyMembers() == 2 })
			step(y, "3")
			y.stop()
			step(x, "4")
			x.stop()
		})
	}
}

func TestKafkaADeletedChangelogIsNotMadeAgainForAnEmptyDisk(t *testing.T) {
	f := countedTwo(t)
	f.DeleteTopic(f.t, "app-counts-changelog")
	f.send("in", "c=x")
	before := f.snapshot()
	for _, manage := range []streams.Manage{streams.AllTopics, streams.NoTopics} {
		f.config.StateDir, f.config.Manage = t.TempDir(), manage
		wantIs(t, f.start(f.counting).fails(`changelog "`+f.Prefix+`app-counts-changelog" was deleted`), streams.ErrDataLoss)
		f.wantSnapshot(before)
	}
}
