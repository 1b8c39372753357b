package task

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A dead letter that is too large for its topic goes in parts, so that nothing of it
// is lost and it stops nothing. Their values, joined, are the whole letter as JSON.
// Each has the start of the key, which keeps them in one partition, and the headers
// that weir added, cut short.
const (
	headerPart = "__weir.errors.part" // as in "2/5"

	shortText     = 256 // what a part keeps of the key, and of each header
	smallestShare = 256
)

type wholeLetter struct {
	Key     []byte        `json:"key"`
	Value   []byte        `json:"value"`
	Headers []wholeHeader `json:"headers"`
}

type wholeHeader struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// writeInParts is given the letter, and the headers that it ends with.
func (s Sink) writeInParts(letter Record, added []Header) error {
	whole := wholeLetter{Key: letter.Key, Value: letter.Value}
	for _, h := range letter.Headers {
		whole.Headers = append(whole.Headers, wholeHeader(h))
	}
	text, err := json.Marshal(whole)
	if err != nil {
		return err
	}

	part := Record{Key: letter.Key[:min(len(letter.Key), shortText)], Time: noTimestamp}
	for _, h := range added {
		part.Headers = append(part.Headers, Header{h.Key, []byte(strings.ToValidUTF8(string(h.Value[:min(len(h.Value), shortText)]), ""))})
	}
	part.Headers = append(part.Headers, Header{headerPart, fmt.Appendf(nil, "%d/%[1]d", len(text))})
	room := s.limit - part.payload()
	if room < smallestShare {
		return s.outputs.tooLarge(s.topic, part.payload()+smallestShare)
	}
	shares := slices.Collect(slices.Chunk(text, room))
	for i, share := range shares {
		part.Value, part.Headers[len(added)].Value = share, fmt.Appendf(nil, "%d/%d", i+1, len(shares))
		if err := s.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// CountDeadLetters counts the letters in the records of their topic.
func CountDeadLetters(records []Record) (letters int64) {
	for i := range records {
		last := records[i].Headers[len(records[i].Headers)-1]
		if last.Key != headerPart || bytes.HasPrefix(last.Value, []byte("1/")) {
			letters++
		}
	}
	return letters
}
