package jobs

import (
	"math/rand/v2"
	"time"
)

const (
	// windowSize is in milliseconds, as are all times here.
	windowSize = 60_000

	// disorder is half the programs' grace, so no click is late.
	disorder = 5_000

	clicksPerWindow = 5 // of one user, on average
	clicksPerUpdate = 100
)

// An event is an input record. Its index is a click's id.
type event struct {
	time     int64
	user     int32
	revision int32 // of the user's row: the one that is written, or that a click must meet
	isRow    bool
}

// generate returns the input in the order of loading. Its times end shortly before
// now, so that a broker neither refuses nor expires what is derived from it.
func generate(s Spec, now time.Time) []event {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	var events []event
	if s.Kind.Counts() {
		events = disorderedClicks(s, random)
	} else {
		events = usersAndClicks(s, random)
	}
	span := events[len(events)-1].time + disorder
	start := max(0, now.UnixMilli()-span) / windowSize * windowSize
	for i := range events {
		events[i].time += start
	}
	return events
}

// Span returns how far apart the clicks of a window count may be in time.
func (s Spec) Span() time.Duration {
	return time.Duration(s.arrival(s.Events)) * time.Millisecond
}

func (s Spec) arrival(click int) int64 {
	return int64(click) * windowSize / (int64(s.Keys) * clicksPerWindow)
}

func disorderedClicks(s Spec, random *rand.Rand) []event {
	events := make([]event, s.Events)
	for i := range events {
		events[i] = event{time: max(0, s.arrival(i)-random.Int64N(disorder)), user: random.Int32N(int32(s.Keys))}
	}
	return events
}

// usersAndClicks gives each record a millisecond of its own, so that there is one
// way to merge the two topics by time.
func usersAndClicks(s Spec, random *rand.Rand) []event {
	events := make([]event, 0, s.Keys+s.Events+s.Events/clicksPerUpdate)
	revisions := make([]int32, s.Keys)
	add := func(user int32, isRow bool) {
		if isRow {
			revisions[user]++
		}
		events = append(events, event{int64(len(events)), user, revisions[user], isRow})
	}
	for _, user := range random.Perm(s.Keys) {
		add(int32(user), true)
	}
	for i := range s.Events {
		if i%clicksPerUpdate == clicksPerUpdate-1 {
			add(random.Int32N(int32(s.Keys)), true)
		}
		add(random.Int32N(int32(s.Keys)), false)
	}
	return events
}
