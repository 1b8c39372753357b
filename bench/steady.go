package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/bench/workload"
)

const (
	// feedTick adds half of itself to the mean latency. A shorter one costs the
	// broker more requests than a real producer, which lingers, would.
	feedTick = 10 * time.Millisecond

	// minDuration is ten ticks, of the feed and of the system's count of CPU time.
	minDuration = 10 * feedTick

	probesPerSecond = 200

	// maxFed takes about 4 GB, since the records are encoded ahead.
	maxFed = 30_000_000

	// shortfall is the share of the rate by which the feed or the program may fall behind, and still have kept up.
	shortfall = 0.05

	// latencyNoise is what the phase of the commits alone can move a median by.
	latencyNoise = 100 * time.Millisecond
)

var (
	fedRate   = metric{key: "fedRecordsPerSecond", heading: "fed/s", scale: 1}
	keptUp    = metric{key: "keptUp", heading: "kept up", yesOrNo: true}
	coreShare = metric{key: "cores", heading: "CPU", unit: "% of a core", scale: 0.01, decimals: 1}
	ownShare  = metric{key: "benchCores", heading: "bench's own", unit: "%", scale: 0.01}
)

var errTooShort = fmt.Errorf("--duration must be %v or more; give a time such as 20s", minDuration)

// steady feeds changes on a schedule that does not wait for the program.
type steady struct {
	rate     float64 // records a second
	share    float64 // of the program's rate on the backlog, instead
	duration time.Duration
}

func parseSteady(args []string, help io.Writer) (options, error) {
	o, s := liveOptions(0), steady{}
	flags := newFlags(help, "Feeds changes at a steady rate after the backlog, and times them to their committed output.\n\n"+
		"Usage: go run ./bench steady [flags] [-- more flags for the program]")
	rate := flags.String("rate", "50%", "`records` a second, or a percentage of each run's own rate on the backlog")
	flags.DurationVar(&s.duration, "duration", 20*time.Second, "how long to feed")
	o.addFlags(flags)
	if err := o.parse(flags, args); err != nil {
		return o, err
	}
	digits, isShare := strings.CutSuffix(*rate, "%")
	number, err := strconv.ParseFloat(digits, 64)
	pace := *rate + " of the backlog's rate"
	switch {
	case err != nil || !(number > 0) || math.IsInf(number, 0) || !isShare && number < 1:
		return o, fmt.Errorf("--rate %q is not a rate; give records a second or a percentage, such as 50000 or 50%%", *rate)
	case s.duration < minDuration:
		return o, errTooShort
	case isShare:
		s.share = number / 100
	default:
		if _, err := s.records(number); err != nil {
			return o, err
		}
		s.rate, pace = number, withCommas(int(number))+" a second"
	}
	o.measurement = measurement{
		name: "steady", about: fmt.Sprintf(", then %v at %s", s.duration, pace), take: s.take,
		metrics:  []metric{fedRate, keptUp, latencyP50, latencyP99, latencyMax, probeCount, coreShare, peakMemory, ownShare},
		compared: []metric{latencyP50, latencyP99},
	}
	return o, o.onlyParentChild("steady")
}

func (s steady) records(rate float64) (int, error) {
	records := math.Ceil(rate * s.duration.Seconds())
	if records > maxFed {
		return 0, fmt.Errorf("%.0f records a second for %v are more than the %s that bench can prepare; lower --rate or --duration", rate, s.duration, withCommas(maxFed))
	}
	return int(records), nil
}

func (s steady) take(ctx context.Context, r liveRun) (figures, error) {
	plan := schedule{rate: cmp.Or(s.rate, s.share*r.backlogRate())}
	var err error
	if plan.records, err = s.records(plan.rate); err != nil {
		return nil, err
	}
	feed, err := workload.NewFeed(ctx, r.job.(*workload.Job), plan.records, int(math.Ceil(probesPerSecond*s.duration.Seconds())))
	if err != nil {
		return nil, err
	}
	defer feed.Close()
	debug.FreeOSMemory()

	r.runEnv.progressMeter.begin("feeding", plan.records)
	program, own := startCPUTimer(r.process.Pid()), startCPUTimer(os.Getpid())
	plan.start = time.Now()
	taken, arrivals := figures{}, []workload.Arrival{}
	var fedFor time.Duration
	group, feeding := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := plan.feed(feeding, feed.Send, r.runEnv.progressMeter)
		fedFor = max(time.Since(plan.start), s.duration)
		program.note(taken, coreShare)
		own.note(taken, ownShare)
		return err
	})
	group.Go(func() error {
		for len(arrivals) < feed.Probes() {
			limited, cancel := untilStall(feeding, r.timeouts.stall+s.duration/time.Duration(feed.Probes()))
			more, err := feed.Receive(limited)
			cancel()
			if err != nil {
				return err
			}
			arrivals = append(arrivals, more...)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	latencies := plan.latencies(arrivals)
	maps.Copy(taken, latencyFigures(latencies))
	taken.addUsage(usageSoFar(r.process.Pid()))
	taken[fedRate], taken[keptUp] = float64(plan.records)/fedFor.Seconds(), 0
	if taken[fedRate] >= (1-shortfall)*plan.rate && !fellBehind(latencies, s.duration) {
		taken[keptUp] = 1
	}
	return taken, r.catchUp(ctx)
}

// A schedule says when each record is due.
type schedule struct {
	start   time.Time
	rate    float64
	records int
}

func (s schedule) due(record int) time.Time {
	return s.start.Add(time.Duration(float64(record) / s.rate * float64(time.Second)))
}

// feed sends at each tick all that is due, so it makes up for any delay.
func (s schedule) feed(ctx context.Context, send func(context.Context, int) error, m *progressMeter) error {
	for sent, ticks := 0, time.Tick(feedTick); ; {
		if due := min(int(time.Since(s.start).Seconds()*s.rate)+1, s.records); due > sent {
			if err := send(ctx, due-sent); err != nil {
				return err
			}
			sent = due
			m.set(sent)
		}
		if sent == s.records {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticks:
		}
	}
}

// latencies are in the order of the probes, and run from when each was due. From
// when it was sent, they would omit every stall that held the sender up as well.
func (s schedule) latencies(arrivals []workload.Arrival) []time.Duration {
	slices.SortFunc(arrivals, func(a, b workload.Arrival) int { return a.Record - b.Record })
	latencies := make([]time.Duration, len(arrivals))
	for i, arrival := range arrivals {
		latencies[i] = arrival.Seen.Sub(s.due(arrival.Record))
	}
	return latencies
}

// fellBehind compares the last quarter of the probes with the first. A program
// that is too slow has a queue that grows, whereas a pause is made up for.
func fellBehind(latencies []time.Duration, duration time.Duration) bool {
	quarter := max(len(latencies)/4, 1)
	growth := percentile(latencies[len(latencies)-quarter:], 50) - percentile(latencies[:quarter], 50)
	return growth > latencyNoise && growth.Seconds() > shortfall*duration.Seconds()*3/4
}
