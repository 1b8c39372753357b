package faults

import (
	"context"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// proxiedProducer returns a client with one record in an open transaction, and a
// function that tells whether that has ended.
func proxiedProducer(t *testing.T) (p *proxy, client *kgo.Client, ended func() bool) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "out", 1)
	p, err := startProxy(c.Brokers, false)
	must(t, err)
	t.Cleanup(p.close)
	client, err = kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID("writer"),
		kgo.Dialer(func(ctx context.Context, network, broker string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, p.routes[broker])
			if err == nil {
				_, err = conn.Read(make([]byte, 1))
			}
			return conn, err
		}))
	must(t, err)
	t.Cleanup(client.Close)
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
	return p, client, func() bool {
		stable, err := c.Admin.ListCommittedOffsets(t.Context(), topic)
		must(t, err)
		return stable[topic][0].Offset > 0
	}
}

func TestABreakpointPausesACommitOnTheSideOfTheBrokerThatItNames(t *testing.T) {
	for at, want := range map[commitPoint]bool{commitSent: false, commitAnswered: true} {
		t.Run(at.String(), func(t *testing.T) {
			p, client, ended := proxiedProducer(t)
			breakpoint, result := newBreakpoint(at), make(chan error)
			p.breakpoint.Store(breakpoint)
			go func() { result <- client.EndTransaction(t.Context(), kgo.TryCommit) }()
			paused := <-breakpoint.paused
			if got := ended(); got != want || paused.transactionalID != "writer" {
				t.Errorf("transaction %q has ended: %t, want %t", paused.transactionalID, got, want)
			}
			paused.release()
			must(t, <-result)
		})
	}
}

func TestAWithheldReplyLeavesTheClientInDoubtOfACommitThatTookEffect(t *testing.T) {
	p, client, ended := proxiedProducer(t)
	breakpoint, result := newBreakpoint(commitAnswered), make(chan error)
	p.breakpoint.Store(breakpoint)
	ctx, giveUp := context.WithCancel(t.Context())
	go func() { result <- client.EndTransaction(ctx, kgo.TryCommit) }()
	paused := <-breakpoint.paused
	giveUp()
	err := <-result
	client.Close()
	must(t, withhold(t.Context(), paused))
	if err == nil || !ended() {
		t.Errorf("the client got %v; committed: %t", err, ended())
	}
}

func TestAnAbortHitsNoBreakpointForACommit(t *testing.T) {
	p, client, _ := proxiedProducer(t)
	breakpoint, result := newBreakpoint(commitSent), make(chan error, 1)
	p.breakpoint.Store(breakpoint)
	go func() { result <- client.EndTransaction(t.Context(), kgo.TryAbort) }()
	select {
	case <-breakpoint.paused:
		t.Error("the abort was caught")
	case err := <-result:
		must(t, err)
	}
}
