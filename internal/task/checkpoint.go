package task

import "github.com/weirstreams/weir/state"

// A Checkpoint is a task's position, committed with all that the task wrote.
type Checkpoint struct {
	Offsets map[string]int64 `json:"offsets"`          // the next record of each input
	Rows    map[string]int   `json:"rows,omitempty"`   // how many of that record's rows are done
	Clocks  map[string]int64 `json:"clocks,omitempty"` // each step's own time
	Commits int64            `json:"commits"`

	Read   map[string]ReadState `json:"read,omitempty"`   // of the user's topics
	Placed map[string]Placed    `json:"placed,omitempty"` // of the topics whose keys must stay in place

	OutputHeaders map[string][]byte `json:"outputHeaders,omitempty"` // of the keys in tables' outputs

	Times map[string]InputTime `json:"times,omitempty"` // of the inputs that a step's time depends on

	Replays map[string]ReplayProgress `json:"replays,omitempty"` // by input topic
	// The task's place in the Change.
	Version   int               `json:"version,omitempty"`
	Stage     int               `json:"stage,omitempty"` // the last that it has ended
	Cursors   map[string][]byte `json:"cursors,omitempty"`
	Backfills map[string]int64  `json:"backfills,omitempty"`
	Pending   bool              `json:"pending,omitempty"` // it has keys to pass on
}

// A ReadState has two times of an input partition, in Unix milliseconds.
type ReadState struct {
	Latest   int64 `json:"latest"`   // among the timestamps of the records that were taken before it was rerouted
	CaughtUp int64 `json:"caughtUp"` // when it was last read to its end, or was first read at all
}

// Last returns the instant of the last record that was taken from one of the user's topics.
func (c Checkpoint) Last(topic string) Instant {
	saved, timed := c.Times[topic]
	if !timed || len(saved.Channels) > 0 {
		return NoInstant
	}
	return saved.Last
}

// An InputTime is an input's event time, in a checkpoint.
type InputTime struct {
	Now    Instant `json:"now"` // of its timeline
	Active bool    `json:"active,omitempty"`

	// Of one of the user's topics.
	Next  Instant `json:"next,omitempty"`
	Last  Instant `json:"last,omitempty"`
	Ahead []int64 `json:"ahead,omitempty"`

	Channels []ChannelPosition `json:"channels,omitempty"` // of a repartition topic
}

// A ChannelPosition is a channel in a checkpoint.
type ChannelPosition struct {
	Offset    int64   `json:"offset"`         // its envelopes below this are done
	Rows      int     `json:"rows,omitempty"` // and so many rows of that one
	Watermark Instant `json:"promise"`
	CaughtUp  bool    `json:"caughtUp,omitempty"`
}

// Work is what a task did between two seals. It must be committed whole or not
// at all, and then each of its Changes told so.
type Work struct {
	Writes     []Write
	Changes    []Changes
	Checkpoint Checkpoint

	// These are only for the metrics.
	Dropped map[Drop]Tally
	Pending Pending       // what it leaves to later commits
	Taken   []int64       // the records or rows of each of the sub-topology's Inputs
	Reads   []state.Reads // of each of its Stores
}

// A Write is the records for one output or repartition topic.
type Write struct {
	Topic       string
	Repartition bool // the records have no Time of their own
	Records     []Record
	Rows        int64 // in those of a repartition topic
}

// Changes are the records for one changelog, in the task's partition.
type Changes struct {
	Topic string
	*state.Changes
}

// Pending counts the keys whose changes a task has taken and not yet passed on.
type Pending struct {
	Keys     int64 // that wait for their turn
	HeldBack int64 // that failed, and wait for their next change or a restart
}
