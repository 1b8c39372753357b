//go:build integration

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// The feed has enough changes for as long as a test may wait.
const (
	feedEvery  = 20 * time.Millisecond
	feedAtOnce = 20
	feedLength = feedAtOnce * int(timeout/feedEvery)
)

// A changeTrial is an app with the typical workload's state, which is changed under live input.
// Every committed record of its output is checked, so a row that goes back fails the test.
type changeTrial struct {
	trial
	stopFeed func()
}

func newChangeTrial(t *testing.T, config workload.Config) *changeTrial {
	c, spec := kafkatest.Real(t), workload.Typical(max(fullSize(t), 50_000))
	spec.ChildChanges, spec.ParentChanges = spec.Children/10+feedLength, feedLength/50
	config.Spec, config.History = spec, true
	job := newJob(t, c, config)
	if err := job.CreateOutputs(t.Context()); err != nil {
		t.Fatal(err)
	}
	load(t, job, spec.Children+spec.Parents+spec.Children/10)
	return &changeTrial{trial: trial{t: t, c: c, job: job}}
}

// startFeed has the job until stopFeed.
func (r *changeTrial) startFeed() {
	r.stopFeed = kafkatest.Run(r.t, func(ctx context.Context) error {
		for ticks := time.Tick(feedEvery); ctx.Err() == nil; <-ticks {
			if r.job.Loaded() == r.job.Len() {
				return errors.New("the live changes have run out")
			}
			// A load that is cut short would leave it unknown what is in Kafka.
			if err := r.job.Load(context.WithoutCancel(ctx), feedAtOnce); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *changeTrial) startServing(style, stateDir string, flags ...string) *process {
	return startProcess(r.t, slices.Concat(flagsFor(r.c, style, stateDir), []string{"--http", "127.0.0.1:0", "--instance-id", "only"}, flags)...)
}

func (r *changeTrial) startCaughtUp(style, stateDir string) *process {
	began, p := time.Now(), r.startServing(style, stateDir)
	r.awaitStatus(p, "the first release has caught up", func(s streams.Status) bool { return s.CaughtUp })
	r.t.Logf("the backlog took %v", time.Since(began).Round(time.Millisecond))
	return p
}

// awaitLive returns once the feed has reached the output.
func (r *changeTrial) awaitLive(p *process) {
	output := r.c.Prefix + "families-a"
	before := sum(r.t, r.c.Admin.ListEndOffsets, output)
	p.until(r.t, "live changes reach the output", func() bool { return sum(r.t, r.c.Admin.ListCommittedOffsets, output) > before })
}

var statusPageURL = regexp.MustCompile(`serving the status page.* url=(\S+)`)

// awaitStatus looks often, as a stage may be over in a few commits.
func (r *changeTrial) awaitStatus(p *process, what string, cond func(streams.Status) bool) (status streams.Status) {
	r.t.Helper()
	var page []string
	p.until(r.t, "it serves its status", func() bool {
		page = statusPageURL.FindStringSubmatch(p.log.String())
		return page != nil
	})
	client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	defer client.CloseIdleConnections()
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(feedEvery) {
		response, err := client.Get(page[1] + "status")
		if err == nil {
			status = streams.Status{}
			err = errors.Join(json.NewDecoder(response.Body).Decode(&status), response.Body.Close())
		}
		if err != nil {
			r.t.Fatalf("no status while the test waited until %s: %v", what, err)
		}
		if cond(status) {
			return status
		}
	}
	r.t.Fatalf("timed out waiting until %s; the change is at %+v", what, status.Change)
	return status
}

// atWork reports whether an instance runs all its tasks, has committed, and is a third of the way
// through whatever it reads again.
func atWork(s streams.Status) bool {
	return s.CommitTime.Count > 0 && len(s.Tasks) > 0 &&
		!slices.ContainsFunc(s.Tasks, func(task streams.TaskStatus) bool { return !task.Current }) &&
		!slices.ContainsFunc(s.Change.Work, func(w streams.WorkStatus) bool { return w.Done < w.Total/3 })
}

// killInEachStage sees a change through, in p or else in a new process. It kills that and starts
// another each time that it catches one at work in a further stage, every second time on an
// empty disk. It returns the last.
func (r *changeTrial) killInEachStage(p *process, style, stateDir string, flags ...string) *process {
	t, began := r.t, time.Now()
	t.Helper()
	if p == nil {
		p = r.startServing(style, stateDir, flags...)
	}
	underWay := func(s streams.Status) bool { return s.Change != nil && s.Change.Stages > 0 }
	stageOf := func(s streams.Status) string { return fmt.Sprint("stage ", s.Change.Stage, " of ", s.Change.Stages) }
	r.awaitStatus(p, "the change has begun", underWay)

	killedIn, resumed := map[string]bool{}, 0
	for {
		foundWork := false
		s := r.awaitStatus(p, "the change has moved on", func(s streams.Status) bool {
			foundWork = foundWork || underWay(s)
			return s.Change == nil && s.NotReady == "" || underWay(s) && !killedIn[stageOf(s)] && atWork(s)
		})
		if foundWork && len(killedIn) > 0 {
			resumed++
		}
		if s.Change == nil {
			break
		}
		p.signal(t, syscall.SIGKILL)
		if code := p.exitCode(t); code != -1 {
			t.Fatalf("the process exited with %d before it was killed", code)
		}
		killedIn[stageOf(s)] = true
		t.Logf("killed after %v in %s, with the work %v", time.Since(began).Round(time.Millisecond), stageOf(s), s.Change.Work)
		if len(killedIn)%2 == 0 {
			if err := os.RemoveAll(stateDir); err != nil {
				t.Fatal(err)
			}
		}
		p = r.startServing(style, stateDir, flags...)
	}
	// A status is of the moment before a kill. Only the next process can tell that work was left.
	if resumed == 0 {
		t.Fatalf("none of %d kills was in the middle of the change", len(killedIn))
	}
	if len(killedIn) == resumed {
		p.until(t, "the log says that the change is complete", func() bool { return p.logged("the change is complete") > 0 })
	}
	t.Logf("the change took %v, with %d kills in the middle", time.Since(began).Round(time.Millisecond), resumed)
	return p
}

// finish checks once nothing is left to commit, as a total on its way too high is right for a moment.
func (r *changeTrial) finish(p *process) {
	r.t.Helper()
	r.awaitLive(p)
	r.stopFeed()
	ctx, cancel := context.WithTimeout(p.alive, timeout)
	defer cancel()
	_, err := r.job.Await(ctx, func(report workload.Report) {
		if report.Irreparable {
			cancel()
		}
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.awaitStatus(p, "it has caught up", func(s streams.Status) bool { return s.CaughtUp })
	r.terminate(p)
	checkFamilies(r.t, r.job)
}
