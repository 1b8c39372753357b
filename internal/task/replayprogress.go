package task

import (
	"maps"
	"slices"
)

// A ReplayRequest asks an app to take its dead letters again. One without Inputs only
// ends the request before it.
type ReplayRequest struct {
	ID        string             `json:"id"` // random
	Letters   LetterTopic        `json:"letters"`
	Ends      map[int32]int64    `json:"ends,omitempty"`   // of that topic, by partition
	Inputs    map[string][]int32 `json:"inputs,omitempty"` // the partitions that have letters
	Undecided UndecidedAction    `json:"undecided,omitempty"`
}

// A LetterTopic is a topic of dead letters. One that is made again has other offsets, and another ID.
type LetterTopic struct {
	Name string `json:"topic"`
	ID   string `json:"topicId,omitempty"` // empty if the brokers give none
}

func (t LetterTopic) is(other LetterTopic) bool {
	return t.Name == other.Name && (t.ID == other.ID || t.ID == "" || other.ID == "")
}

// An UndecidedAction is what becomes of a letter that may have been superseded.
type UndecidedAction string

// The actions. With any other the letter is written again, for a later request.
const (
	ReplayUndecided UndecidedAction = "replay"
	SkipUndecided   UndecidedAction = "skip"
)

// ReplayProgress is how far one input partition has come through its dead letters, in a checkpoint.
type ReplayProgress struct {
	Positions []LetterPosition `json:"positions,omitempty"`

	// The rest is about the latest request.
	Request string `json:"request"`
	Done    bool   `json:"done,omitempty"`
	Error   string `json:"error,omitempty"` // why it ended early
	Left    int64  `json:"left,omitempty"`
	ReplayCounts
}

// ReplayCounts say what has become of some dead letters. Each is in one count.
type ReplayCounts struct {
	Replayed   int64 `json:"replayed,omitempty"`
	Superseded int64 `json:"superseded,omitempty"`
	Failed     int64 `json:"failed,omitempty"`
	Undecided  int64 `json:"undecided,omitempty"`
	Duplicates int64 `json:"duplicates,omitempty"`
	NoRecord   int64 `json:"noRecord,omitempty"`
}

// A LetterPosition has the offsets below which an input's letters in a topic are done with.
type LetterPosition struct {
	LetterTopic
	Next map[int32]int64 `json:"next"` // by partition
}

// Next returns the input's position in a topic, or nil.
func (p *ReplayProgress) Next(topic LetterTopic) map[int32]int64 {
	for _, position := range p.Positions {
		if position.is(topic) {
			return position.Next
		}
	}
	return nil
}

// begin keeps the counts of a request that an earlier owner of the task has begun.
func (p *ReplayProgress) begin(request *ReplayRequest) {
	if p.Request != request.ID {
		*p = ReplayProgress{Positions: p.Positions, Request: request.ID}
	}
	if p.Next(request.Letters) == nil {
		p.Positions = slices.DeleteFunc(p.Positions, func(old LetterPosition) bool { return old.Name == request.Letters.Name })
		p.Positions = append(p.Positions, LetterPosition{request.Letters, map[int32]int64{}})
	}
}

func (p ReplayProgress) clone() ReplayProgress {
	p.Positions = slices.Clone(p.Positions)
	for i := range p.Positions {
		p.Positions[i].Next = maps.Clone(p.Positions[i].Next)
	}
	return p
}
