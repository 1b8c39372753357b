package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// Check reads the committed output to its end and compares every family with the
// batch computation over the input loaded so far. It waits for transactions that
// are open on the outputs to end, so it sees the last commit of a program that has
// just stopped. An error means that it could not look; wrong output is in the Report.
//
// Repeated calls read and decode only what is new.
func (j *Job) Check(ctx context.Context) (Report, error) {
	return j.check(ctx, kafkaio.HighWatermark)
}

// Verify is Check for a caller that needs no counts: wrong is empty if the output
// is right, and describes the faults otherwise.
func (j *Job) Verify(ctx context.Context) (wrong string, err error) {
	report, err := j.Check(ctx)
	if err != nil || report.OK() {
		return "", err
	}
	return report.String(), nil
}

// Peek is Check without the wait for open transactions, for a program that is
// still at work.
func (j *Job) Peek(ctx context.Context) (Report, error) {
	return j.check(ctx, kafkaio.LastStable)
}

// Await follows the committed output until it is right. If ctx ends first, it
// returns the last Report and an error that gives its counts. watch, if not nil,
// gets each Report on the way, about ten times a second.
func (j *Job) Await(ctx context.Context, watch func(Report)) (Report, error) {
	var last Report
	err := kafkaio.Until(ctx, kafkaio.PollInterval, func() (bool, error) {
		report, err := j.Peek(ctx)
		if err != nil {
			return false, cmp.Or(context.Cause(ctx), err)
		}
		last = report
		if watch != nil {
			watch(report)
		}
		return report.OK(), nil
	})
	if err == nil {
		return last, nil
	}
	if last.OK() {
		// No check finished, and a Report with no faults would read as a pass.
		last, _ = j.checker.compare(context.WithoutCancel(ctx))
	}
	return last, fmt.Errorf("the output did not become right (%w): %v", err, last)
}

func (j *Job) check(ctx context.Context, to kafkaio.Bound) (Report, error) {
	if _, err := j.client.Read(ctx, to, j.Outputs()...); err != nil {
		return Report{}, err
	}
	return j.checker.compare(ctx)
}

// Sample returns a family as the last check read it from the output: the first of
// those that have three children, or that come closest.
func (j *Job) Sample(ctx context.Context) (Family, error) {
	sizes := j.checker.want.familySizes()
	rank := func(e *entry) int64 {
		size := int64(sizes[e.findings.parent])
		return max(size-3, 3-size)<<32 | int64(e.findings.parent)
	}
	var best *entry
	for _, e := range j.checker.live {
		if e.findings != nil && e.findings.parent != noParent && (best == nil || rank(e) < rank(best)) {
			best = e
		}
	}
	if best == nil {
		return Family{}, errors.New("no family has been read from the output; call Check or Await first")
	}
	return kafkaio.Decode[Family](ctx, j.registry, best.value)
}

// follow returns a consumer of what is committed to the topics from now on.
func (j *Job) follow(ctx context.Context, topics ...string) (*kgo.Client, error) {
	ends, err := j.client.Offsets(ctx, kafkaio.LastStable, topics...)
	if err != nil {
		return nil, err
	}
	from := map[string]map[int32]kgo.Offset{}
	for at, end := range ends {
		if from[at.Topic] == nil {
			from[at.Topic] = map[int32]kgo.Offset{}
		}
		from[at.Topic][at.Number] = kgo.NewOffset().At(end)
	}
	return kgo.NewClient(kgo.SeedBrokers(j.cfg.Brokers...), kgo.ConsumePartitions(from),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(kafkaio.PollInterval))
}
