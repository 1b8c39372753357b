package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/weirstreams/weir/streams"
)

// The status is looked at more often than it is logged, to tell soon of having caught up.
const (
	statusEvery   = time.Second
	progressEvery = 10 * time.Second
)

type progress struct{ read, written, lag, pending int64 }

// logProgress tells of an app's work until ctx ends, and is silent while there is none.
func logProgress(ctx context.Context, app *streams.App, log *slog.Logger) {
	var last, logged progress
	caughtUp, loggedAt := false, time.Now()
	for ticks := time.Tick(statusEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		status := app.Status()
		now := progressOf(status)
		message := "progress"
		if !caughtUp && status.CaughtUp && now == last {
			caughtUp, message = true, "caught up, and following the inputs"
		}
		last = now
		if message != "progress" || now != logged && time.Since(loggedAt) >= progressEvery {
			log.Info(message, "read", now.read, "written", now.written, "lag", now.lag, "pending", now.pending)
			logged, loggedAt = now, time.Now()
		}
	}
}

func progressOf(status streams.Status) (p progress) {
	for _, topic := range status.Topics {
		switch topic.Role {
		case streams.RoleInput:
			p.read += topic.Read
		case streams.RoleOutput:
			p.written += topic.Written
		}
	}
	for _, task := range status.Tasks {
		p.pending += task.Pending
		for _, input := range task.Inputs {
			p.lag += input.Lag
		}
	}
	return p
}
