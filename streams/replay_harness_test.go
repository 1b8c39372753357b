package streams_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

const replayPartitions = 6

// A replayRun is one job over a backlog that is loaded before its first instance starts.
type replayRun struct {
	*fixture
	job       string
	records   int // in "in"
	instances map[string]*replayInstance

	output  *kgo.Client
	results int            // that the batch computation has
	missing map[string]int // those of them that have not come
	got     int
	wrong   []string // results that the batch computation lacks, or has less often
}

// forEachReplayJob runs a test for each job, unless this process is one of its instances.
func forEachReplayJob(t *testing.T, test func(t *testing.T, job string)) {
	if actsAsReplayInstance(t) {
		return
	}
	for _, job := range slices.Sorted(maps.Keys(replayJobs)) {
		t.Run(job, func(t *testing.T) { test(t, job) })
	}
}

func newReplay(t *testing.T, job string, records int, skewed bool) *replayRun {
	r := &replayRun{fixture: setupOn(t, newCluster(t), replayPartitions), job: job, instances: map[string]*replayInstance{}, missing: map[string]int{}}
	r.CreateTopic(t, "other", replayPartitions)
	r.CreateTopic(t, "out", replayPartitions)
	start := time.Now().Add(-48 * time.Hour).Truncate(time.Hour)
	in, other := replayJobs[job].generate(&dayOfInput{rand.New(rand.NewPCG(1, 1)), records, start.UnixMilli(), skewed})
	r.load("in", in)
	r.load("other", other)
	r.records = len(in)
	for _, result := range replayJobs[job].batch(in, other) {
		r.missing[result]++
		r.results++
	}

	var err error
	r.output, err = kgo.NewClient(kgo.SeedBrokers(r.Brokers...), kgo.ConsumeTopics(r.Prefix+"out"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond), kgo.DisableClientMetrics())
	r.check(err)
	t.Cleanup(func() {
		r.output.Close()
		if t.Failed() {
			t.Log(r)
		}
	})
	return r
}

func (r *replayRun) load(topic string, records []dated) {
	for chunk := range slices.Chunk(records, 100_000) {
		batch := make([]*kgo.Record, len(chunk))
		for i, d := range chunk {
			batch[i] = &kgo.Record{Topic: r.Prefix + topic, Key: []byte(d.key), Value: d.value(), Timestamp: time.UnixMilli(d.at)}
		}
		r.produce(batch, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	}
}

func (r *replayRun) String() string {
	text := fmt.Sprintf("of %d results %d are missing, and there are %d wrong ones", r.results, r.results-r.got+len(r.wrong), len(r.wrong))
	for result := range r.missing {
		text += fmt.Sprintf("; %q is missing", result)
		break
	}
	if len(r.wrong) > 0 {
		text += fmt.Sprintf("; %q is wrong", r.wrong[0])
	}
	return text
}

func (r *replayRun) launch(id, stateDir string, pace time.Duration) {
	r.instances[id] = r.startReplayInstance(replaySettings{Job: r.job, InstanceID: id, StateDir: stateDir, Pace: pace})
}

func (r *replayRun) kill(id string) {
	in := r.instances[id]
	delete(r.instances, id)
	r.check(in.Process.Kill())
	<-in.done
	r.t.Logf("killed %s with %d of %d records and %d of %d results committed", id, r.consumed(), r.records, r.got, r.results)
}

// consumed returns the number of records of "in" whose offsets are committed.
func (r *replayRun) consumed() (n int) {
	offsets, _ := r.Admin.FetchOffsets(r.t.Context(), r.config.AppID) // there is no group at first
	for _, offset := range offsets[r.Prefix+"in"] {
		n += int(max(0, offset.At))
	}
	return n
}

// readOutput judges the results that have come since the last call.
func (r *replayRun) readOutput() {
	for more := true; more; {
		ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Millisecond)
		fetches := r.output.PollFetches(ctx)
		cancel()
		if !errors.Is(fetches.Err(), context.DeadlineExceeded) {
			r.check(fetches.Err())
		}
		for record := range fetches.RecordsAll() {
			result := string(record.Key) + "=" + string(record.Value)
			r.got++
			switch r.missing[result] {
			case 0:
				r.wrong = append(r.wrong, result)
			case 1:
				delete(r.missing, result)
			default:
				r.missing[result]--
			}
		}
		more = !fetches.Empty() && fetches.Err() == nil
	}
}

// until waits for as long as the app makes progress, since a backlog may outlast any fixed limit.
func (r *replayRun) until(what string, cond func() bool) {
	r.t.Helper()
	for holds := false; !holds; {
		before := r.got + r.consumed()
		kafkatest.Eventually(r.t, what, func() bool {
			for id, in := range r.instances {
				if in.ended() {
					r.t.Fatalf("instance %s ended by itself: %v", id, in.ProcessState)
				}
			}
			r.readOutput()
			holds = cond()
			return holds || r.got+r.consumed() > before
		})
	}
}

// over reports whether there is nothing left to wait for.
func (r *replayRun) over() bool { return (len(r.missing) == 0 || len(r.wrong) > 0) && r.drained() }

// finish stops the instances, and demands each result of the batch computation once, and no other.
func (r *replayRun) finish() {
	r.t.Helper()
	r.until("every result has come", r.over)
	for id, in := range r.instances {
		r.check(in.stop())
		<-in.done
		if !in.ProcessState.Success() {
			r.t.Errorf("instance %s did not stop cleanly: %v", id, in.ProcessState)
		}
	}
	all := len(r.read("out"))
	if len(r.missing) > 0 || len(r.wrong) > 0 || all != r.results {
		r.t.Errorf("the output has %d records, and is not that of the batch computation", all)
	}
}

func (r *replayRun) runAlone() {
	r.launch("a", r.t.TempDir(), 0)
	r.until("every result has come", r.over)
}

// runWithKills has one instance come back with its disk, one without, and one not at all.
func (r *replayRun) runWithKills() {
	pace, disk := 20*time.Second/time.Duration(r.records), r.t.TempDir()
	reach := func(percent int) {
		r.until(fmt.Sprint(percent, "% of the input is committed"), func() bool { return r.consumed() >= r.records*percent/100 })
	}
	moreResults := func() {
		before := r.got
		r.until("more results have come", func() bool { return r.got > before || r.consumed() == r.records })
	}
	r.launch("a", disk, pace)
	r.launch("b", r.t.TempDir(), pace)
	r.until("both instances are in the group", func() bool {
		groups, _ := r.Admin.DescribeGroups(r.t.Context(), r.config.AppID) // there is no group at first
		return slices.ContainsFunc(groups.Sorted(), func(g kadm.DescribedGroup) bool { return g.State == "Stable" && len(g.Members) == 2 })
	})
	reach(15)
	r.kill("a")
	if len(r.missing) == 0 {
		r.t.Fatal("the backlog was gone before the first kill, which so proves nothing; give the instances a slower pace")
	}
	r.launch("a", disk, pace)
	reach(35)
	moreResults()
	r.kill("b")
	r.launch("b", r.t.TempDir(), 0)
	reach(70)
	moreResults()
	r.kill("a")
	r.until("every result has come", r.over)
}
