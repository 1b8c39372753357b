package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/bench/internal/process"
	"github.com/weirstreams/weir/internal/workload"
)

const (
	// pollInterval is the precision of a run's time.
	pollInterval   = 50 * time.Millisecond
	surveyInterval = 500 * time.Millisecond
)

// figures are the measurements of a run up to its last committed output.
type figures struct {
	elapsed time.Duration
	usage
}

// watcher follows one process by its offsets, which costs a few small requests a
// second. Reading the output as it comes would take the CPU that is being measured.
type watcher struct {
	site    site
	job     *workload.Job
	process *process.Process

	timeline   timeline
	lastSurvey time.Duration
	figures    figures
}

// watch returns once the output is right, or with an error once it is wrong for good.
func watch(ctx context.Context, s site, job *workload.Job, p *process.Process, patience patience) (figures, error) {
	w := &watcher{site: s, job: job, process: p, timeline: timeline{patience: patience}}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return figures{}, context.Cause(ctx)
		case <-p.Exited():
			return figures{}, p.Failure("the program ended before its output was right")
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
			return figures{}, fmt.Errorf("watching the offsets: %w", pollErr)
		}
		report, err := job.Check(ctx)
		switch {
		case err != nil:
			return figures{}, err
		case report.OK():
			// A commit may have landed during the check, and made it pass.
			err := w.pollOutput(ctx)
			return w.figures, err
		case step == checkOutput:
		case w.timeline.survey.drained:
			return figures{}, &wrongOutputError{report}
		default:
			return figures{}, fmt.Errorf("nothing moved for %v with input left (see --stall); %w", patience.stall, &wrongOutputError{report})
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
	w.lastSurvey = now
	survey, err := takeSurvey(ctx, w.site, w.job)
	if err == nil {
		w.timeline.sawSurvey(now, survey)
	}
	return err
}

func (w *watcher) pollOutput(ctx context.Context) error {
	output, err := committedOutput(ctx, w.site, w.job)
	if err == nil && w.timeline.sawOutput(time.Since(w.process.Started), output) {
		w.figures.elapsed = w.timeline.lastOutput
		w.figures.usage = usageSoFar(w.process.Pid())
	}
	return err
}

// wrongOutputError is a run that failed the check.
type wrongOutputError struct{ report workload.Report }

func (e *wrongOutputError) Error() string { return "wrong output: " + e.report.String() }
