package task

import "testing"

// watching has two partitions, and takes a reading of both at a wall time.
func watching() (*IdleWatch, func(now int64, first, second SourceReading) *Sources) {
	w := NewIdleWatch([]WatermarkGroup{{Topics: []string{"in"}, IdleAfter: 2000}})
	return w, func(now int64, first, second SourceReading) *Sources {
		return w.Add(now, now, map[string]int32{"in": 2}, func(at TopicPartition) SourceReading {
			return [...]SourceReading{first, second}[at.Partition]
		})
	}
}

var (
	nothing = SourceReading{Last: NoInstant}
	second  = TopicPartition{"in", 1}
)

func readTo(offset int64) SourceReading { return SourceReading{offset, offset, InstantOf(offset)} }

func TestAnIdlePartitionFollowsOnlyRecordsThatHaveAged(t *testing.T) {
	_, look := watching()
	for _, step := range []struct {
		now, offset int64
		idle        bool
		lead        Instant
	}{
		{0, 1, false, beforeAnyRecord},
		{1999, 1, false, beforeAnyRecord},
		{2000, 1, true, InstantOf(1)},
		{9000, 500, true, InstantOf(1)}, // the other partition's share of this burst may be on its way
		{10_000, 600, true, InstantOf(1)},
		{11_000, 700, true, InstantOf(500)},
		{13_000, 700, true, InstantOf(700)},
	} {
		s := look(step.now, readTo(step.offset), nothing)
		if s.Partitions[second].Idle != step.idle || s.Groups[0].Lead != step.lead {
			t.Fatalf("at %d: %+v, want %+v", step.now, s, step)
		}
	}
}

func TestABacklogLeadsAsSoonAsItIsCommitted(t *testing.T) {
	_, look := watching()
	look(0, SourceReading{End: 900, Last: NoInstant}, nothing)
	s := look(2000, SourceReading{End: 900, Offset: 300, Last: InstantOf(300)}, nothing)
	if s.Groups[0] != (GroupState{Lead: InstantOf(300), HasIdle: true}) || s.Stable {
		t.Fatalf("got %+v", s)
	}
}

func TestAnOutageIsNotIdleness(t *testing.T) {
	w, look := watching()
	look(0, readTo(1), nothing)
	w.Interrupt()
	if s := look(60_000, readTo(1), nothing); s.Partitions[second].Idle || s.Groups[0].Quiet != 0 {
		t.Fatalf("after the outage: %+v", s)
	}
	if s := look(62_500, readTo(1), nothing); !s.Partitions[second].Idle || s.Groups[0].Quiet != 2500 || !s.Stable {
		t.Fatalf("after a silence: %+v", s)
	}
}
