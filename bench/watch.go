package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/bench/internal/process"
)

const (
	// pollInterval is the precision of a run's time.
	pollInterval   = 50 * time.Millisecond
	surveyInterval = 500 * time.Millisecond

	// A program that takes more than one part in busyFraction of a core is still at work.
	busyFraction = 4
)

// effort is what a program has spent up to its last committed output.
type effort struct {
	elapsed time.Duration
	usage
}

// watcher follows one process by its offsets, which costs a few small requests a
// second. Reading the output as it comes would take the CPU that is being measured.
type watcher struct {
	site    site
	job     job
	process *process.Process

	timeline   timeline
	lastSurvey time.Duration
	lastCPU    time.Duration
	effort     effort
}

// watch returns once the output is right, or with an error once it is wrong for good.
func watch(ctx context.Context, s site, job job, p *process.Process, patience patience) (effort, error) {
	w := &watcher{site: s, job: job, process: p, timeline: timeline{patience: patience}}
	s.meter.begin("running", job.Len())
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return effort{}, context.Cause(ctx)
		case <-p.Exited():
			return effort{}, p.Failure("the program ended before its output was right")
		case <-ticker.C:
		}
		// A partition that is new or changes leader cannot be listed for a moment.
		// Offsets that stay unreadable look like a stall, and are reported then.
		pollErr := w.poll(ctx)
		step := w.timeline.next(time.Since(p.Started))
		if step == keepWatching {
			continue
		}
		if step == checkAndEnd && pollErr != nil {
			return effort{}, fmt.Errorf("watching the offsets: %w", pollErr)
		}
		lastMove := w.timeline.lastMove
		wrong, err := w.verify(ctx, ticker.C)
		switch {
		case err != nil:
			return effort{}, err
		case wrong == "":
			// A commit may have landed during the check, and made it pass.
			err := w.pollOutput(ctx)
			return w.effort, err
		case step == checkOutput, w.timeline.lastMove != lastMove:
		case w.timeline.survey.drained:
			return effort{}, wrongOutputError(wrong)
		default:
			return effort{}, fmt.Errorf("nothing moved for %v with input left (see --stall); %w", patience.stall, wrongOutputError(wrong))
		}
	}
}

// verify keeps watching during the check. A large one takes many seconds, which
// would be added to the time of a commit that lands in it.
func (w *watcher) verify(ctx context.Context, ticks <-chan time.Time) (wrong string, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		wrong, err = w.job.Verify(ctx)
	}()
	for {
		select {
		case <-done:
			return wrong, err
		case <-ticks:
			_ = w.pollOutput(ctx) // a lasting error shows in the polls that follow
		}
	}
}

func (w *watcher) poll(ctx context.Context) error {
	if err := w.pollOutput(ctx); err != nil {
		return err
	}
	now := time.Since(w.process.Started)
	if now-w.lastSurvey < surveyInterval {
		return nil
	}
	cpu := usageSoFar(w.process.Pid()).cpu
	if cpu-w.lastCPU > (now-w.lastSurvey)/busyFraction {
		w.timeline.lastBusy = now
	}
	w.lastSurvey, w.lastCPU = now, cpu
	survey, err := takeSurvey(ctx, w.site, w.job)
	if err == nil {
		w.timeline.sawSurvey(now, survey)
		w.site.meter.set(int(survey.consumed))
	}
	return err
}

func (w *watcher) pollOutput(ctx context.Context) error {
	output, err := committedOutput(ctx, w.site, w.job)
	if err == nil && w.timeline.sawOutput(time.Since(w.process.Started), output) {
		w.effort.elapsed = w.timeline.lastOutput
		w.effort.usage = usageSoFar(w.process.Pid())
	}
	return err
}

// wrongOutputError is a run that failed the check.
type wrongOutputError string

func (e wrongOutputError) Error() string { return "wrong output: " + string(e) }
