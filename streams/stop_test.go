package streams_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

// A stopper counts an app's open clients, and stops the app at a reply from Kafka.
type stopper struct {
	open, repliesLeft atomic.Int32
	stop              context.CancelFunc
}

func (s *stopper) OnNewClient(*kgo.Client)    { s.open.Add(1) }
func (s *stopper) OnClientClosed(*kgo.Client) { s.open.Add(-1) }

func (s *stopper) OnBrokerE2E(kgo.BrokerMetadata, int16, kgo.BrokerE2E) {
	if s.repliesLeft.Add(-1) == 0 {
		s.stop()
	}
}

func TestKafkaAStopAtAnyMomentOfTheStartIsCleanAndClosesEveryClient(t *testing.T) {
	f := setup(t, 1)
	b := topology.New()
	f.counting(b)
	plan, err := b.Build()
	f.check(err)
	for reply := int32(1); !strings.Contains(f.log.String(), "msg=started"); reply++ {
		ctx, cancel := context.WithCancel(t.Context())
		s, config := &stopper{stop: cancel}, f.config
		s.repliesLeft.Store(reply)
		config.ClientOptions = append(slices.Clip(config.ClientOptions), kgo.WithHooks(s))
		app, err := streams.New(plan, config)
		f.check(err)
		if err := app.Run(ctx); err != nil {
			t.Fatalf("a stop at reply %d gave: %v", reply, err)
		}
		if open := s.open.Load(); open != 0 {
			t.Fatalf("a stop at reply %d left %d clients open", reply, open)
		}
	}
	f.send("in", "a=x")
	f.start(f.counting).reaches("out", map[string]string{"x": "1"})
}
