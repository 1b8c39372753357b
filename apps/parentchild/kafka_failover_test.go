//go:build integration

package main

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// progress is how the committed output stands against the input loaded so far.
type progress struct {
	records int
	right   bool
}

// A trial is one program, run as processes over input that comes in portions.
type trial struct {
	t     *testing.T
	c     *kafkatest.Cluster
	job   *workload.Job
	style string
}

func inTrials(t *testing.T, test func(*testing.T, *trial)) {
	for _, style := range []string{"collect", "count"} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Real(t)
			spec := workload.Typical(100_000)
			spec.ParentChanges = spec.Parents / 10
			test(t, &trial{t: t, c: c, job: newJob(t, c, workload.Config{Spec: spec}), style: style})
		})
	}
}

func (r *trial) start(stateDir string) *process {
	return startProcess(r.t, flagsFor(r.c, r.style, stateDir)...)
}

// loadTo loads the input up to a percentage of it.
func (r *trial) loadTo(percent int) { load(r.t, r.job, r.job.Len()*percent/100-r.job.Loaded()) }

// feed loads a little more, unless that percentage of the input is loaded. Each
// stage of a test has its own share, so a slow one leaves input for the next.
func (r *trial) feed(percent int) bool {
	more := r.job.Loaded() < r.job.Len()*percent/100
	if more {
		load(r.t, r.job, r.job.Len()/200)
	}
	return more
}

// progress does not wait for a transaction that is open.
func (r *trial) progress() progress {
	r.t.Helper()
	if r.style == "count" {
		return checkCounts(r.t, r.c, r.job)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
	defer cancel()
	var first *workload.Report
	if _, err := r.job.Await(ctx, func(report workload.Report) { first = &report; cancel() }); first == nil {
		r.t.Fatal(err)
	}
	return progress{records: first.Records, right: first.OK()}
}

func (r *trial) awaitRight(p *process) {
	r.t.Helper()
	if r.style == "count" {
		p.until(r.t, "the counts are right", func() bool { return r.progress().right })
	} else {
		p.awaitFamilies(r.t, r.job)
	}
}

func (r *trial) terminate(p *process) {
	r.t.Helper()
	p.signal(r.t, syscall.SIGTERM)
	if code := p.exitCode(r.t); code != 0 {
		r.t.Fatalf("exit code %d after SIGTERM, want 0", code)
	}
}

// finish loads the rest, and checks once more when nothing is left to commit,
// since a count on its way too high is right for a moment.
func (r *trial) finish(p *process) {
	r.t.Helper()
	r.loadTo(100)
	r.awaitRight(p)
	p.awaitDrained(r.t, r.c, childrenTopic(r.c))
	r.terminate(p)
	if !r.progress().right {
		r.t.Error("the output was right, and is no longer")
	}
}

// killInTransaction feeds the process until it catches it with a transaction open
// and children uncommitted. It freezes the process to make sure, then kills it.
func (r *trial) killInTransaction(p *process) {
	t, c := r.t, r.c
	t.Helper()
	written := slices.Concat(appTopics(t, c, "-repartition"), appTopics(t, c, "-changelog"))
	open := func() bool {
		return sum(t, c.Admin.ListEndOffsets, written...) > sum(t, c.Admin.ListCommittedOffsets, written...)
	}
	behind := func() bool { return lag(t, c, childrenTopic(c)) > 0 }

	// A transaction lasts milliseconds, so this loop does not pause between looks.
	for deadline := time.Now().Add(timeout); !p.ended() && time.Now().Before(deadline); {
		if lag(t, c, childrenTopic(c)) < int64(r.job.Len()/50) && !r.feed(95) && !behind() {
			break
		}
		if !open() {
			continue
		}
		p.signal(t, syscall.SIGSTOP)
		if open() && behind() {
			p.signal(t, syscall.SIGKILL)
			if code := p.exitCode(t); code != -1 {
				t.Fatalf("the process exited with %d before it was killed", code)
			}
			return
		}
		p.signal(t, syscall.SIGCONT)
	}
	t.Fatal("never caught the process in a transaction")
}

func TestKafkaKillAndRestartEndInTheBatchResult(t *testing.T) {
	t.Parallel()
	for _, disk := range []string{"kept", "lost"} {
		t.Run("state directory "+disk, func(t *testing.T) {
			t.Parallel()
			inTrials(t, func(t *testing.T, r *trial) {
				// A clean stop puts state on the disk, so the kill leaves a directory
				// that is behind the changelogs and not just empty.
				stateDir := t.TempDir()
				r.loadTo(25)
				p := r.start(stateDir)
				p.until(t, "the app has started", func() bool { return p.logged("started") > 0 })
				r.awaitRight(p)
				r.terminate(p)

				r.loadTo(50)
				p = r.start(stateDir)
				r.awaitRight(p)
				r.killInTransaction(p)
				if at := r.progress(); at.records == 0 || at.right {
					t.Fatalf("the kill was not in mid-run: %+v", at)
				}

				if disk == "lost" {
					if err := os.RemoveAll(stateDir); err != nil {
						t.Fatal(err)
					}
				}
				p = r.start(stateDir)
				r.finish(p)
				if disk == "lost" && p.logged("restored a store") == 0 {
					t.Error("the log tells of no restore")
				}
			})
		})
	}
}

func TestKafkaSecondInstanceJoinsWorksAndLeaves(t *testing.T) {
	t.Parallel()
	inTrials(t, func(t *testing.T, r *trial) {
		r.loadTo(20)
		first := r.start(t.TempDir())
		var firstID string
		first.until(t, "the first instance is in the group", func() bool {
			for _, member := range r.members() {
				firstID = *member.InstanceID
			}
			return firstID != ""
		})
		r.awaitRight(first)

		second := r.start(t.TempDir())
		upstream, downstream := childrenTopic(r.c), byParentTopic(r.c)
		var taken map[string][]int32
		second.until(t, "the second instance has tasks", func() bool {
			r.feed(50)
			taken = r.assignedToOthers(firstID)
			return len(taken[upstream]) > 0 && len(taken[downstream]) > 0
		})

		before := map[string]map[int32]int64{upstream: positions(t, r.c, upstream), downstream: positions(t, r.c, downstream)}
		second.until(t, "the second instance has committed work in each of its tasks", func() bool {
			r.feed(70)
			for topic, was := range before {
				now := positions(t, r.c, topic)
				if slices.ContainsFunc(taken[topic], func(partition int32) bool { return now[partition] <= was[partition] }) {
					return false
				}
			}
			return true
		})
		if second.logged("restored a store") == 0 {
			t.Error("the second instance took over no state")
		}

		r.feed(75)
		second.signal(t, syscall.SIGTERM)
		first.until(t, "the second instance has left", func() bool {
			r.feed(90)
			return second.ended() && len(r.members()) == 1
		})
		if code := second.exitCode(t); code != 0 {
			t.Errorf("the second instance's exit code is %d, want 0", code)
		}
		r.finish(first)
	})
}

// members returns those of the app's group, or none while it is rebalancing.
func (r *trial) members() []kadm.DescribedGroupMember {
	described, err := r.c.Admin.DescribeGroups(r.t.Context(), appID(r.c))
	if group := described[appID(r.c)]; err == nil && group.State == "Stable" {
		return group.Members
	}
	return nil
}

func (r *trial) assignedToOthers(instanceID string) map[string][]int32 {
	partitions := map[string][]int32{}
	for _, member := range r.members() {
		if assigned, ok := member.Assigned.AsConsumer(); ok && *member.InstanceID != instanceID {
			for _, topic := range assigned.Topics {
				partitions[topic.Topic] = append(partitions[topic.Topic], topic.Partitions...)
			}
		}
	}
	return partitions
}
