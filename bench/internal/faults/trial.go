package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/scratch"
)

// quietTime is the silence after which output that is already known to be wrong
// is taken as complete.
const quietTime = 5 * time.Second

// slowRecovery is more than the timeouts explain.
const slowRecovery = 10 * time.Second

var errWrongOutput = errors.New("wrong output")

// A trial is one schedule, on topics of its own.
type trial struct {
	schedule
	cluster  *cluster
	app      app
	fleet    *fleet
	injector *injector
	input    input
	sales    *sales
	progress io.Writer
	fail     context.CancelCauseFunc

	outcome
}

// An outcome is what became of a schedule.
type outcome struct {
	injected    []injection
	records     int
	report      workload.Report
	salesReport salesReport
	failure     error
	kept        string // the directory with the logs of a failure
}

// An injection is a fault that has taken effect.
type injection struct {
	fault
	overlapped bool // the app or a broker had not recovered from an earlier one

	// recovery is the time from its end until every busy partition was committed
	// again; zero if the next fault did not wait.
	recovery time.Duration
}

// runTrial keeps its directory if it fails, and names it in the failure.
func runTrial(ctx context.Context, c *cluster, program string, s schedule, progress io.Writer) outcome {
	dir, err := os.MkdirTemp("", fmt.Sprintf("weir-faults-seed-%d-", s.seed))
	if err != nil {
		return outcome{failure: err}
	}
	t := &trial{schedule: s, cluster: c, app: app{c, scratch.Prefix("faults")}, progress: progress}
	t.failure = t.run(ctx, program, dir)
	if t.failure != nil && ctx.Err() == nil {
		t.kept = dir
		t.failure = errors.Join(t.failure, c.copyLogs(dir), fmt.Errorf("the logs and state directories are in %s", dir))
	} else {
		t.failure = errors.Join(t.failure, os.RemoveAll(dir))
	}
	if ctx.Err() == nil {
		t.failure = errors.Join(t.failure, await(ctx, "the seed's topics are deleted", func(ctx context.Context) (bool, error) {
			return true, scratch.Delete(ctx, c.admin, t.app.prefix)
		}))
	}
	return t.outcome
}

func (t *trial) run(ctx context.Context, program, dir string) (err error) {
	log, err := os.Create(filepath.Join(dir, "faults.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	t.progress = io.MultiWriter(log, t.progress)
	t.logf("%d faults, Standbys=%d, InstanceID set: %t, behind a load balancer: %t", len(t.faults), t.standbys, t.staticMembers, t.loadBalanced)

	registry := startRegistry()
	defer registry.close()
	// Topics with three replicas need three nodes.
	if err := t.cluster.awaitInSync(ctx); err != nil {
		return err
	}
	job, err := workload.New(ctx, workload.Config{
		Brokers: t.cluster.Brokers, RegistryURL: registry.inner.URL(), Prefix: t.app.prefix,
		Spec: specFor(t.schedule), Partitions: partitions, History: true,
	})
	if err != nil {
		return err
	}
	defer job.Close()
	t.input.job = job
	if t.sales, err = newSales(ctx, t.cluster, t.app.prefix, t.app.id(), t.seed); err != nil {
		return err
	}
	defer t.sales.client.Close()

	defer func(ctx context.Context) { err = t.explain(ctx, err) }(ctx)
	ctx, t.fail = context.WithCancelCause(ctx)
	t.fleet = &fleet{schedule: t.schedule, app: t.app, program: program, dir: dir, registryURL: registry.front.URL, fail: t.fail}
	t.injector = &injector{cluster: t.cluster, registry: registry, input: &t.input, app: t.app, fleet: t.fleet}
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx) // any other error follows from it
		}
		t.fail(nil)
		t.fleet.close()
		t.records = job.Loaded() + t.sales.checker.report().input
	}()
	if err := t.setUp(ctx); err != nil {
		return err
	}
	if err := t.underLiveInput(ctx, t.injectAll); err != nil {
		return err
	}
	return t.drain(ctx)
}

// explain adds to a hang or a crash what had gone wrong in the output before it.
func (t *trial) explain(ctx context.Context, failure error) error {
	if failure == nil || errors.Is(failure, errWrongOutput) {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, quietTime)
	defer cancel()
	if report, err := t.input.peek(ctx); err == nil && report.Irreparable {
		t.report = report
		return errors.Join(failure, fmt.Errorf("%w, with input left: %v", errWrongOutput, report))
	}
	salesReport := t.sales.checker.report()
	if salesReport.irreparable() {
		t.salesReport = salesReport
		return errors.Join(failure, fmt.Errorf("%w, with input left: %v", errWrongOutput, salesReport))
	}
	return failure
}

func (t *trial) logf(format string, args ...any) {
	fmt.Fprintf(t.progress, "%s seed %d: %s\n", time.Now().Format("15:04:05.000"), t.seed, fmt.Sprintf(format, args...))
}

func (t *trial) setUp(ctx context.Context) error {
	if err := t.input.job.CreateOutputs(ctx); err != nil {
		return err
	}
	if err := t.sales.loadBacklog(ctx); err != nil {
		return err
	}
	for slot := range t.instances {
		if _, err := t.fleet.start(slot); err != nil {
			return err
		}
	}
	return t.input.load(ctx, parents+children)
}

func (t *trial) underLiveInput(ctx context.Context, work func(context.Context) error) error {
	stop := make(chan struct{})
	var feeders sync.WaitGroup
	every := func(interval time.Duration, feed func(context.Context) error) {
		for ticks := time.Tick(interval); ; {
			select {
			case <-stop:
				return
			case <-ticks:
			}
			if err := feed(ctx); err != nil {
				t.fail(err)
				return
			}
		}
	}
	feeders.Go(func() { every(feedInterval, t.input.feeder()) })
	feeders.Go(func() { every(roundInterval, t.sales.sendRound) })
	err := work(ctx)
	close(stop)
	feeders.Wait()
	t.logf("event time stood still for %d of %d rounds of sales", t.sales.stillRounds, t.sales.rounds)
	return err
}

// injectAll ends early once the output is wrong, so that the last fault in the
// log is the likely cause.
func (t *trial) injectAll(ctx context.Context) error {
	if err := t.app.awaitProgress(ctx); err != nil {
		return err
	}
	recovered := true
	for i, f := range t.faults {
		injection, err := t.injectNext(ctx, i, f, recovered)
		if err != nil {
			return fmt.Errorf("fault %d (%v, %v): %w", i+1, f.kind, f.at, err)
		}
		t.injected = append(t.injected, injection)
		recovered = !f.overlapsNext
		if f.overlapsNext {
			continue
		}
		ended := time.Now()
		if err := t.app.awaitProgress(ctx); err != nil {
			return fmt.Errorf("after fault %d (%v, %v): %w", i+1, f.kind, f.at, err)
		}
		t.injected[i].recovery = time.Since(ended)
		if t.injected[i].recovery > slowRecovery {
			t.logf("the app took %.1f s to recover", t.injected[i].recovery.Seconds())
		}
		if t.hasGoneWrong(ctx) {
			break
		}
	}
	return nil
}

// hasGoneWrong takes an error for a no, since the last check reads what this one missed.
// A wrong result of the sales is only logged, so that the rest of the schedule shows
// whether the fault is in the steps that go by time or in all of them.
func (t *trial) hasGoneWrong(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	report, err := t.input.peek(ctx)
	if err == nil && report.Irreparable {
		t.logf("the output has gone wrong: %s", report.Example)
		return true
	}
	salesReport, err := t.sales.check(ctx, kafkaio.LastStable)
	if err == nil && salesReport.irreparable() && !t.salesReport.irreparable() {
		t.salesReport = salesReport
		t.logf("the sales' output has gone wrong: %s", salesReport.example)
	}
	return false
}

func (t *trial) injectNext(ctx context.Context, i int, f fault, recovered bool) (injection, error) {
	if f.kind.killsBroker() {
		recovered = recovered || !t.cluster.allServe() // the app may recover during the wait
		if err := t.cluster.awaitInSync(ctx); err != nil {
			return injection{}, err
		}
	}
	if recovered {
		if err := kafkaio.Sleep(ctx, f.delay); err != nil {
			return injection{}, err
		}
	}
	began := time.Now()
	b := injection{fault: f, overlapped: !recovered || !t.cluster.allServe()}
	target, err := t.injector.inject(ctx, f)
	if err == nil {
		overlap := ""
		if b.overlapped {
			overlap = ", overlapping"
		}
		t.logf("%d/%d %v (%s), %v%s, for %.1f s", i+1, len(t.faults), f.kind, target, f.at, overlap, time.Since(began).Seconds())
	}
	return b, err
}

// drain waits for the output to become right, stops the instances, and looks
// again, since output may be right only in passing.
func (t *trial) drain(ctx context.Context) error {
	t.logf("the input has stopped; waiting for the output")
	lastOutput := time.Now()
	err := await(ctx, "the app has drained its input", func(ctx context.Context) (bool, error) {
		before := t.outputRecords()
		if err := t.check(ctx, t.input.peek, kafkaio.LastStable); err != nil {
			return false, err
		}
		if t.outputRecords() != before {
			lastOutput = time.Now()
		}
		if (t.report.Irreparable || t.salesReport.irreparable()) && time.Since(lastOutput) > quietTime {
			return true, nil
		}
		return true, t.wrongOutput()
	})
	for _, in := range t.fleet.running() {
		if err == nil {
			err = t.fleet.terminate(ctx, in, nil)
		}
	}
	if err != nil {
		return err
	}
	err = await(ctx, "the output is read to its end", func(ctx context.Context) (bool, error) {
		return true, t.check(ctx, t.input.job.Check, kafkaio.HighWatermark)
	})
	return cmp.Or(err, t.wrongOutput())
}

// check replaces both reports, or neither.
func (t *trial) check(ctx context.Context, families func(context.Context) (workload.Report, error), to kafkaio.Bound) error {
	report, err := families(ctx)
	if err != nil {
		return err
	}
	salesReport, err := t.sales.check(ctx, to)
	if err == nil {
		t.report, t.salesReport = report, salesReport
	}
	return err
}

func (o outcome) outputRecords() int { return o.report.Records + o.salesReport.output }

// wrongOutput is nil if the latest reports have no fault.
func (o outcome) wrongOutput() error {
	if o.report.OK() && o.salesReport.ok() {
		return nil
	}
	return fmt.Errorf("%w: %v; %v", errWrongOutput, o.report, o.salesReport)
}
