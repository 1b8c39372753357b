package task

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// InheritedLetters are those of an app's earlier generations. A generation has read their records
// again, but wrote nothing of them to a stream's output, so it replays those of the Inputs that lead to one.
type InheritedLetters struct {
	Incarnations []string                    `json:"incarnations"`
	Inputs       []string                    `json:"inputs,omitempty"`
	Taken        map[string][]LetterPosition `json:"taken,omitempty"` // by input partition
}

func takenKey(input TopicPartition) string { return fmt.Sprint(input.Topic, "/", input.Partition) }

// PassOn returns what the next generation inherits from one that has stopped at some checkpoints.
func (i InheritedLetters) PassOn(incarnation string, inputs []string, checkpoints *Checkpoints) InheritedLetters {
	next := InheritedLetters{Incarnations: append(slices.Clip(i.Incarnations), incarnation), Inputs: inputs, Taken: maps.Clone(i.Taken)}
	for at, c := range checkpoints.byInput {
		if positions := c.Replays[at.Topic].Positions; len(positions) > 0 {
			setEntry(&next.Taken, takenKey(at), slices.Concat(next.Taken[takenKey(at)], positions))
		}
	}
	return next
}

// Had reports whether an earlier generation has replayed a letter.
func (i InheritedLetters) Had(origin Origin, topic LetterTopic, partition int32, offset int64) bool {
	return origin.inherited && slices.ContainsFunc(i.Taken[takenKey(origin.TopicPartition)], func(p LetterPosition) bool {
		return p.is(topic) && offset < p.Next[partition]
	})
}

// doubtful is the version of a letter whose record some steps may have had, in another generation or in this one.
const doubtful = -1

// adopt gives an inherited letter a version of this generation's.
func (l *letter) adopt(rule ReplayRule) {
	version := 0
	if rule.Counts || l.version() == doubtful {
		version = doubtful
	}
	l.cause = append(slices.DeleteFunc(l.cause, func(h Header) bool { return h.Key == headerVersion }), Header{headerVersion, []byte(strconv.Itoa(version))})
}
