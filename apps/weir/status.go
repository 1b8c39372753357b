package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/monitor"
)

// runWithStatus runs an app or a connector. Meanwhile it runs report, and serves --http if that is given.
func runWithStatus(ctx context.Context, run func(context.Context) error, report func(context.Context), address string, status func() (http.Handler, error), log *slog.Logger) error {
	var background sync.WaitGroup
	defer background.Wait()
	if address != "" {
		handler, err := status()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("cannot serve --http %s: %w; give a free host:port of this machine", address, err)
		}
		server := monitor.NewServer(handler)
		defer server.Close()
		log.Info("serving the status page", "url", "http://"+listener.Addr().String()+"/")
		background.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the HTTP server has stopped", "error", err)
			}
		})
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { report(ctx) })
	if err := run(ctx); err != nil {
		return appError{err}
	}
	return nil
}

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
	changes := changeLog{log: log}
	for retry.Sleep(ctx, statusEvery) == nil {
		status := app.Status()
		changes.tell(status)
		now := progressOf(status)
		message := "progress"
		if !caughtUp && status.CaughtUp && status.Change == nil && now == last {
			caughtUp, message = true, "caught up, and following the inputs"
		}
		last = now
		if message != "progress" || now != logged && time.Since(loggedAt) >= progressEvery {
			log.Info(message, "read", now.read, "written", now.written, "lag", now.lag, "pending", now.pending)
			logged, loggedAt = now, time.Now()
		}
	}
}

// A changeLog tells at once of a change's next stage or wait, and of its work now and then.
type changeLog struct {
	log  *slog.Logger
	last streams.ChangeStatus
	at   time.Time // zero while there is no change
}

func (l *changeLog) tell(status streams.Status) {
	c, log := status.Change, l.log.With("generation", status.Generation)
	if c == nil {
		if !l.at.IsZero() && status.NotReady == "" {
			log.Info("the change is complete")
			l.at = time.Time{}
		}
		return
	}
	if c.Stage == l.last.Stage && c.Waiting == l.last.Waiting && time.Since(l.at) < progressEvery {
		return
	}
	l.last, l.at = *c, time.Now()
	if c.Stages > 0 {
		log = log.With("stage", c.Stage, "of", c.Stages)
	}
	if c.Waiting != "" {
		log.Info("a change is waiting", "for", c.Waiting)
	} else if len(c.Work) == 0 {
		log.Info("a change is under way")
	}
	for _, work := range c.Work {
		line := log.With("work", work.What, "done", work.Done)
		if work.Total > 0 {
			line = line.With("total", work.Total)
		}
		line.Info("a change is under way")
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

// logRows tells of a connector's work until ctx ends, and is silent while there is none.
func logRows(ctx context.Context, connector connect.Connector, log *slog.Logger) {
	logged := map[string]int64{}
	for retry.Sleep(ctx, progressEvery) == nil {
		status := connector.Status()
		for _, table := range status.Tables {
			if table.Rows != logged[table.Table] {
				logged[table.Table] = table.Rows
				line := log.With("table", table.Table, "state", table.State, "rows", table.Rows)
				if strings.HasSuffix(status.Kind, " sink") {
					line = line.With("lag", table.Lag)
				} else {
					line = line.With("lag", time.Duration(table.LagSeconds)*time.Second, "lag_bytes", table.Lag)
				}
				line.Info("progress")
			}
		}
	}
}
