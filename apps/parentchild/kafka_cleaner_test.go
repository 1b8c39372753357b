//go:build integration

package main

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

const cleanerPartitions = 4

// The app is stopped while the cleaner runs, so it cannot repair the topic in
// time, and only the keys of its records protect them.
func TestKafkaCleanerRunsOverUnreadRecords(t *testing.T) {
	t.Run("unique keys lose nothing", func(t *testing.T) {
		before, after, report := runAcrossCleaning(t, kafkatest.Real(t))

		if after != before {
			t.Errorf("the cleaner left %d of %d records", after, before)
		}
		if !report.OK() {
			t.Errorf("the output is not the batch result: %v", report)
		}
	})
	t.Run("shared keys lose children", func(t *testing.T) {
		c := kafkatest.Real(t)
		before, after, report := runAcrossCleaning(t, c, kgo.WithHooks(sharedKey{byParentTopic(c)}))

		if after >= before {
			t.Errorf("the cleaner left %d of %d records", after, before)
		}
		if report.LostChildren == 0 || report.MissingParents > 0 {
			t.Errorf("want every parent there and children lost, so that the other run proves something; got %v", report)
		}
	})
}

// sharedKey takes away the unique keys of one topic's records.
type sharedKey struct{ topic string }

func (h sharedKey) OnProduceRecordBuffered(r *kgo.Record) {
	if r.Topic == h.topic {
		r.Key = []byte("shared")
	}
}

// runAcrossCleaning leaves children unread in the repartition topic, has the
// cleaner go over them, and lets the app finish. It returns the number of the
// topic's records before and after the cleaning, and the report on the output.
func runAcrossCleaning(t *testing.T, c *kafkatest.Cluster, firstRun ...kgo.Opt) (before, after int, report workload.Report) {
	job := newJob(t, c, workload.Config{Spec: workload.Typical(20_000), Partitions: cleanerPartitions})
	topic := byParentTopic(c)
	leaveChildrenUnread(t, c, job, firstRun)

	before = len(readTopic(t, c, topic, kgo.ReadCommitted()))
	runCleaner(t, c, topic)
	after = len(readTopic(t, c, topic, kgo.ReadCommitted()))
	t.Logf("%d of %d repartition records outlived the cleaner", after, before)

	a := startApp(t, gatedOptions(t, c, func() error { return nil }))
	a.awaitDrained(t, c, job.Inputs()...)
	a.stop(t)
	return before, after, finalReport(t, job)
}

// gatedOptions choose the default style with one more step, in which the tasks
// that read the repartition topic call gate.
func gatedOptions(t *testing.T, c *kafkatest.Cluster, gate func() error) options {
	styles["gated"] = func(b *topology.Builder, names topics) {
		byParent := ktable.GroupBy(ktable.From(b, names.children()), "by-parent", names.ids(), parentOf)
		joinParents(b, names, ktable.MapValues(ktable.Collect(byParent, "children-of"), func(_ string, list []Child) ([]Child, error) {
			return list, gate()
		}))
	}
	t.Cleanup(func() { delete(styles, "gated") })
	return optionsFor(t, c, "gated")
}

// leaveChildrenUnread holds the downstream tasks at a gate, and fails them once
// the upstream ones have committed all the input.
func leaveChildrenUnread(t *testing.T, c *kafkatest.Cluster, job *workload.Job, clientOptions []kgo.Opt) {
	errGate := errors.New("held at the gate")
	var blocked atomic.Int32
	release := make(chan struct{})
	o := gatedOptions(t, c, func() error {
		blocked.Add(1)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return errGate
	})
	o.config.ClientOptions = clientOptions
	o.config.Workers = 2 * cleanerPartitions // a task at the gate keeps its worker

	load(t, job, job.Len()/10)
	a := startApp(t, o)
	a.until(t, "every downstream task is at the gate", func() bool { return blocked.Load() == cleanerPartitions })
	unreadFrom := offsets(t, c.Admin.ListEndOffsets, byParentTopic(c))[byParentTopic(c)]
	load(t, job, job.Len())
	a.until(t, "the upstream has committed", func() bool { return lag(t, c, job.Inputs()...) == 0 })
	close(release)

	if err := a.wait(t); !errors.Is(err, errGate) {
		t.Fatalf("the app stopped with %v, want the gate's error", err)
	}
	for partition, at := range positions(t, c, byParentTopic(c)) {
		if at > unreadFrom[partition].Offset {
			t.Fatalf("partition %d was read up to offset %d, past the gate at %d", partition, at, unreadFrom[partition].Offset)
		}
	}
}

// runCleaner returns once the cleaner has been over all that a topic holds. The
// proof is a canary at the end of each partition: it is aborted, so it is no
// input to the app, and only the cleaner, which works from the start, removes it.
func runCleaner(t *testing.T, c *kafkatest.Cluster, topic string) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID(c.Prefix+"canary"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	writeAborted := func(key string) {
		var records []*kgo.Record
		for partition := range int32(cleanerPartitions) {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(key)})
		}
		err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(t.Context(), records...).FirstErr(), producer.EndTransaction(t.Context(), kgo.TryAbort))
		if err != nil {
			t.Fatal(err)
		}
	}
	canaries := func() int {
		return len(slices.DeleteFunc(readTopic(t, c, topic, kgo.ReadUncommitted()), func(r *kgo.Record) bool { return string(r.Key) != "canary" }))
	}

	writeAborted("canary")
	kafkatest.Eventually(t, "every partition shows its canary", func() bool { return canaries() == cleanerPartitions })
	if err := compactEagerly(t.Context(), c, topic); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, "the cleaner has removed the canaries", func() bool {
		writeAborted("roll") // only closed segments are cleaned, and only a write closes one
		return canaries() == 0
	})
}
