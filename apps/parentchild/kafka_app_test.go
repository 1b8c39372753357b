//go:build integration

package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// fullSize is the number of children in the largest tests. "make soak"
// sets WEIR_TEST_CHILDREN to a million.
func fullSize(t *testing.T) int {
	t.Helper()
	text := os.Getenv("WEIR_TEST_CHILDREN")
	if text == "" {
		return 20_000
	}
	children, err := strconv.Atoi(text)
	if err != nil || children < 1000 {
		t.Fatalf("WEIR_TEST_CHILDREN is %q; give a number of 1000 or more", text)
	}
	return children
}

// An app is an instance in the test's own process, where a test can reach
// settings that have no flag.
type app struct {
	instance
	cancel context.CancelFunc
}

func optionsFor(t *testing.T, c *kafkatest.Cluster, style string) options {
	t.Helper()
	o, err := parseFlags(flagsFor(c, style, t.TempDir()), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func startApp(t *testing.T, o options) *app {
	ctx, cancel := context.WithCancel(t.Context())
	a := &app{cancel: cancel}
	o.config.Logger = slog.New(slog.NewTextHandler(&a.log, nil))
	a.watch(t, func() error { return run(ctx, o) }, cancel)
	return a
}

func (a *app) stop(t *testing.T) {
	t.Helper()
	a.cancel()
	if err := a.wait(t); err != nil {
		t.Fatalf("the stop was not clean: %v", err)
	}
}

// finish sees the job through: right, drained, cleanly stopped and still right.
func (a *app) finish(t *testing.T, c *kafkatest.Cluster, job *workload.Job) {
	t.Helper()
	a.awaitCaughtUp(t, c, job)
	a.awaitFamilies(t, job)
	a.awaitDrained(t, c, job.Inputs()...)
	a.stop(t)
	checkFamilies(t, job)
}

// until is Eventually, but gives up as soon as the instance has stopped.
func (in *instance) until(t *testing.T, what string, cond func() bool) {
	t.Helper()
	kafkatest.Eventually(t, what, func() bool {
		if in.ended() {
			t.Fatalf("the instance stopped with %v, while the test waited until %s", in.err, what)
		}
		return cond()
	})
}

// awaitCaughtUp waits for as long as the app's offsets keep moving. It is cheap,
// while following the output decodes every version of every family.
func (in *instance) awaitCaughtUp(t *testing.T, c *kafkatest.Cluster, job *workload.Job) {
	t.Helper()
	read := append(job.Inputs(), appTopics(t, c, "-repartition")...)
	for behind := lag(t, c, read...); behind > 0; {
		was := behind
		in.until(t, "the app's offsets have moved", func() bool {
			behind = lag(t, c, read...)
			return behind != was
		})
	}
}

// awaitDrained returns once the inputs are committed to their ends, and then
// every repartition topic starts where it ends.
func (in *instance) awaitDrained(t *testing.T, c *kafkatest.Cluster, inputs ...string) {
	t.Helper()
	in.until(t, "the inputs are committed", func() bool { return lag(t, c, inputs...) == 0 })
	repartitions := appTopics(t, c, "-repartition")
	in.until(t, "the repartition topics are empty", func() bool {
		return sum(t, c.Admin.ListStartOffsets, repartitions...) == sum(t, c.Admin.ListEndOffsets, repartitions...)
	})
}

// logged counts the lines of the log that have all the parts.
func (in *instance) logged(parts ...string) (lines int) {
	for line := range strings.Lines(in.log.String()) {
		found := true
		for _, part := range parts {
			found = found && strings.Contains(line, part)
		}
		if found {
			lines++
		}
	}
	return lines
}
