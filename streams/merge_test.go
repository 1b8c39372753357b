package streams_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestKafkaTopicsOfDifferentWidthsAndARepartitionAreMerged(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "wide", 4)
	f.CreateTopic(t, "far", 2)
	merging := func(b *topology.Builder) {
		moved := kstream.Repartition(kstream.From(b, f.topic("far")), "moved")
		f.countByKey(kstream.Merge(kstream.From(b, f.topic("in")), kstream.From(b, f.topic("wide")), moved))
	}
	step := func(r *run, count string) {
		t.Helper()
		want := map[string]string{}
		var records []string
		for key := range 20 {
			records, want[fmt.Sprint(key)] = append(records, fmt.Sprint(key, "=v")), count
		}
		for _, topic := range []string{"in", "wide", "far"} {
			f.send(topic, records...)
		}
		r.reaches("keys", want)
	}
	x := f.start(merging)
	step(x, "3")
	f.config.StateDir = t.TempDir()
	y := f.start(merging)
	y.until("each has a task", func() bool { return f.busyMembers() == 2 })
	step(y, "6")
	x.stop()
	step(y, "9")
	y.stop()

	kafkatest.Eventually(t, "the repartition topic is purged", func() bool { return f.empty("app-moved-repartition") })
	if in, wide := len(f.read("in")), len(f.read("wide")); in != 60 || wide != 60 {
		t.Errorf("the user's topics hold %d and %d records, want 60 each", in, wide)
	}
}

func TestKafkaABadRecordMergedWithARepartitionCanBeSkipped(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "far", 1)
	merging := func(b *topology.Builder) {
		merged := kstream.Merge(kstream.From(b, f.topic("in")), kstream.Repartition(kstream.From(b, f.topic("far")), "moved"))
		kstream.To(kstream.MapValues(merged, func(_, v string) (string, error) {
			if v == "bad" {
				return "", errors.New("refused")
			}
			return v, nil
		}), f.topic("out"))
	}
	f.send("in", "a=1", "b=bad", "c=3")
	_ = f.start(merging).fails("refused", "in:0 --to-offset 2")
	f.wantHistory("out", "a=1")
}
