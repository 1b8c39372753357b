package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/bench/internal/process"
	"github.com/weirstreams/weir/bench/workload"
)

// probeInterval is the most by which a probe's time falls short of a pause: a lane
// whose probe is back waits that long for its next.
const probeInterval = 50 * time.Millisecond

// probeDuring keeps probes going in every lane for as long as work runs, and
// returns those that came back in that time. Work must not use the Job.
func probeDuring(ctx context.Context, prober *workload.Prober, work func(context.Context) error) (trips []workload.RoundTrip, err error) {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	group.Go(func() error {
		defer close(done)
		return work(ctx)
	})
	group.Go(func() error {
		for !isClosed(done) {
			if err := prober.Send(ctx); err != nil {
				return err
			}
			back, err := prober.Receive(ctx, probeInterval)
			if err != nil {
				return err
			}
			trips = append(trips, back...)
		}
		return nil
	})
	err = group.Wait()
	return trips, err
}

// awaitProbes returns the probes that were under way, in the order in which they came back.
func awaitProbes(ctx context.Context, prober *workload.Prober, limit time.Duration, processes ...*process.Process) (trips []workload.RoundTrip, err error) {
	for began := time.Now(); prober.Waiting() > 0; {
		if err := stillRunning(processes...); err != nil {
			return nil, err
		}
		if time.Since(began) > limit {
			return nil, fmt.Errorf("%d probes have not come back after %v (see --stall)", prober.Waiting(), limit)
		}
		back, err := prober.Receive(ctx, probeInterval)
		if err != nil {
			return nil, err
		}
		trips = append(trips, back...)
	}
	return trips, nil
}

func stillRunning(processes ...*process.Process) error {
	for _, p := range processes {
		if isClosed(p.Exited()) {
			return p.Failure("the program ended by itself")
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
