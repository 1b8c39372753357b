package task

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// A replayScene is a task whose one step lists the values of a table's input, and refuses some.
type replayScene struct {
	*Task
	t       *testing.T
	refused string
	taken   []string
	logs    map[string][]Record
	start   int64 // of the input
}

func newReplayScene(t *testing.T, limits map[string]int) *replayScene {
	s := &replayScene{t: t, refused: "bug", logs: map[string][]Record{}}
	sub := &Sub{Inputs: []Input{{Topic: "in"}}, Policy: Policy{UserError: DeadLetter, Topic: "letters", App: "app"}, Wire: func(c *Context) error {
		c.Inputs.OnRecord("in", "step", func(r *Record) error {
			if strings.Contains(string(r.Value), s.refused) {
				return Blame(UserError, errors.New("refused"))
			}
			s.taken = append(s.taken, string(r.Key)+"="+string(r.Value))
			return nil
		})
		c.Inputs.OnReplay("in", ReplayRule{Supersession: ByLaterRecord, Identify: func(key []byte) ([]byte, error) { return []byte(strings.ToLower(string(key))), nil }})
		return nil
	}}
	var err error
	env := Env{Partitions: map[string]int32{"in": 1, "letters": 1}, Limits: limits, Incarnation: "first"}
	if s.Task, err = NewTask(sub, 0, env, Checkpoint{Offsets: map[string]int64{}}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func (s *replayScene) add(topic string, r Record) Record {
	r.Offset = int64(len(s.logs[topic]))
	s.logs[topic] = append(s.logs[topic], r)
	return r
}

func (s *replayScene) feed(records string) {
	for text := range strings.FieldsSeq(records) {
		key, value, _ := strings.Cut(text, "=")
		s.Feed(0, []Record{s.add("in", Record{Key: []byte(key), Value: []byte(value)})}, false)
	}
}

func (s *replayScene) commit(more func(int) bool) ReplayCounts {
	s.t.Helper()
	if err := s.Run(more); err != nil {
		s.t.Fatal(err)
	}
	work, err := s.Seal(unlimited)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, write := range work.Writes {
		for _, r := range write.Records {
			s.add(write.Topic, r)
		}
	}
	return work.Checkpoint.Replays["in"].ReplayCounts
}

func unlimited(int) bool { return true }

// fail has the task take some records, and then fixes its step.
func (s *replayScene) fail(records string) {
	s.feed(records)
	s.commit(unlimited)
	s.refused, s.taken = "nothing", nil
}

func (s *replayScene) begin(id string, end int) {
	request := &ReplayRequest{ID: id, Letters: LetterTopic{Name: "letters"}, Ends: map[int32]int64{0: int64(end)}, Inputs: map[string][]int32{"in": {0}}}
	s.BeginReplay(request, ReplayEnv{RoundSize: 2, Read: func(at TopicPartition, from, _ int64) (<-chan ReplayBatch, func()) {
		batch := ReplayBatch{Last: true}
		if at.Topic == "in" {
			batch.Start = s.start
		}
		batch.Records = slices.DeleteFunc(slices.Clone(s.logs[at.Topic]), func(r Record) bool { return r.Offset < max(from, batch.Start) })
		batches := make(chan ReplayBatch, 1)
		batches <- batch
		return batches, func() {}
	}})
}

func (s *replayScene) wantReplay(want ReplayCounts, taken ...string) {
	s.t.Helper()
	s.begin("last", len(s.logs["letters"]))
	if got := s.commit(unlimited); got != want || !slices.Equal(s.taken, taken) {
		s.t.Errorf("the replay gives %+v and takes %.20q, want %+v and %.20q", got, s.taken, want, taken)
	}
}

func TestALiveRecordIsNeverOverwrittenAtWhateverTurnOfAReplayItComes(t *testing.T) {
	outcomes := map[ReplayCounts]bool{}
	for turns := range 20 {
		s := newReplayScene(t, nil)
		s.fail("k=bug a=1 b=2 c=3")
		s.begin("one", 1)
		for range turns {
			s.commit(func(int) bool { return false })
		}
		s.feed("K=live")
		outcomes[s.commit(unlimited)] = true
		if last := s.taken[len(s.taken)-1]; last != "K=live" {
			t.Errorf("after %d turns the step takes %q", turns, s.taken)
		}
	}
	if !outcomes[ReplayCounts{Replayed: 1}] || !outcomes[ReplayCounts{Superseded: 1}] {
		t.Errorf("the outcomes are %v, want the letter both replayed and superseded", outcomes)
	}
}

func TestALetterWhoseRecordWasCompactedAwayIsSuperseded(t *testing.T) {
	s := newReplayScene(t, nil)
	s.fail("gone=bug gone=tombstone kept=bug")
	s.logs["in"] = s.logs["in"][2:]
	s.wantReplay(ReplayCounts{Replayed: 1, Superseded: 1}, "kept=bug")
}

func TestALetterWhoseLaterRecordsHaveExpiredIsUndecidedUnlessOneIsLeft(t *testing.T) {
	s := newReplayScene(t, nil)
	s.fail("a=bug b=bug a=2 b=2 c=bug")
	s.start = 3
	s.wantReplay(ReplayCounts{Undecided: 1, Superseded: 1, Replayed: 1}, "c=bug")
	letters := s.logs["letters"]
	if len(letters) != 4 || !slices.EqualFunc(letters[0].Headers, letters[3].Headers, func(a, b Header) bool { return a.Key == b.Key && string(a.Value) == string(b.Value) }) {
		t.Errorf("the letters are %v", letters)
	}
}

func TestTwoLettersForOneRecordCountOnceThoughRoundsApart(t *testing.T) {
	s := newReplayScene(t, nil)
	s.fail("a=bug b=bug c=bug d=bug e=bug")
	s.add("letters", s.logs["letters"][0])
	s.wantReplay(ReplayCounts{Replayed: 5, Duplicates: 1}, "b=bug", "c=bug", "d=bug", "e=bug", "a=bug")
}

func TestOnlyTheAppsOwnLettersAndThoseThatNameNoAppAreReplayed(t *testing.T) {
	s := newReplayScene(t, nil)
	s.fail("own=bug other=bug reset=bug unnamed=bug stranger=bug")
	for i, owner := range [][]Header{LetterOwner{App: "other", Incarnation: "first"}.Headers(), LetterOwner{App: "app", Incarnation: "earlier"}.Headers(), nil} {
		letter := &s.logs["letters"][i+1]
		letter.Headers = append(letter.Headers[:len(letter.Headers)-2], owner...)
	}
	s.logs["letters"][4].Headers = nil
	s.wantReplay(ReplayCounts{Replayed: 2}, "own=bug", "unnamed=bug")
}

func TestALetterThatARequestsEndCutsIsLeftToTheNext(t *testing.T) {
	s, large := newReplayScene(t, map[string]int{"letters": 2000}), "k="+strings.Repeat("bug", 2000)
	s.fail(large)
	s.begin("first", 2)
	if got := s.commit(unlimited); got != (ReplayCounts{}) {
		t.Errorf("the first replay gives %+v", got)
	}
	s.wantReplay(ReplayCounts{Replayed: 1}, large)
}

func TestALetterThatHasLostAPartHasNoRecord(t *testing.T) {
	s := newReplayScene(t, map[string]int{"letters": 2000})
	s.fail("k=" + strings.Repeat("bug", 2000) + " small=bug")
	s.logs["letters"][0].Headers = nil
	s.wantReplay(ReplayCounts{NoRecord: 1, Replayed: 1}, "small=bug")
}
