package task

import (
	"crypto/sha256"
	"math"
)

// A Supersession says what the records that came after a dead letter's mean for it.
type Supersession int

// The supersessions.
const (
	// NeverSuperseded is for a stream's events.
	NeverSuperseded Supersession = iota

	// ByLaterRecord is for a table's rows, each of which replaces the last of its key.
	ByLaterRecord

	// InTablesOnly is for an input that is read both ways. Its tables ask Inputs.Superseded.
	InTablesOnly

	// PerhapsByLaterRecord is for rows on whose way to a table the later record may have been dropped.
	PerhapsByLaterRecord

	// Untraceable is for rows that records of other keys or partitions may have replaced, or purged ones.
	Untraceable
)

// A ReplayRule is how an input takes its dead letters.
type ReplayRule struct {
	Supersession

	// Identify, for one of the user's topics, turns a key as it was written into its canonical bytes.
	Identify func(key []byte) (canonical []byte, err error)

	// Outdated, for the repartition of a rerouted table, reports whether a row's key has had a later one.
	Outdated func(*Row) (bool, error)

	// Since is the version in which the last of the steps began that would count a record twice. A
	// backfill may have given it the records of the letters from before.
	Since int

	// Counts says that there is such a step. Muted says that the last generation still writes a stream's output that follows.
	Counts, Muted bool
}

// OnReplay lets an input, whose step has been set, be given its dead letters again.
func (s *Inputs) OnReplay(topic string, rule ReplayRule) {
	in, r := s.of(topic), s.replay
	if s.sub.Policy.Topic == "" {
		return
	}
	r.rules[in] = rule
	if take := in.onRecord; take != nil && rule.Supersession != NeverSuperseded {
		in.onRecord = func(record *Record) error {
			if round := r.watched; round != nil && round.in == in && !s.calls.Prefetching() {
				if err := round.see(record); err != nil {
					return err
				}
			}
			return take(record)
		}
	}
}

// Superseded reports whether the record at hand is a dead letter's that no table may take.
func (s *Inputs) Superseded() bool { return s.replay.superseded }

// A round is as many of an input's dead letters as may be known in memory at once, and
// what has been found out about them.
type round struct {
	ReplayRule
	in       *input
	failures *Failures

	records map[int64]failedRecord // by offset
	latest  map[keyDigest]int64    // the last offset that each of their keys is known to have
	first   int64                  // the least offset of those that have a key
	start   int64                  // below which the input's records have expired
}

type failedRecord struct {
	letter  letterPlace // its last, which alone counts
	present bool        // the input still has it
}

// A keyDigest stands for a key, which may be long.
type keyDigest [16]byte

func newRound(in *input, rule ReplayRule, failures *Failures) *round {
	return &round{ReplayRule: rule, in: in, failures: failures, records: map[int64]failedRecord{}, latest: map[keyDigest]int64{}, first: math.MaxInt64}
}

// has reports whether a letter can be judged. The rows of an envelope share an offset,
// and none is ever read twice, so nothing need be known of them.
func (r *round) has(l *letter) bool {
	_, ok := r.records[l.Offset]
	return ok || l.broken || r.in.Repartition
}

// add takes in a letter, unless its record would be more than the most.
func (r *round) add(l *letter, most int) error {
	if l.broken || r.in.Repartition || !r.has(l) && len(r.records) >= most {
		return nil
	}
	r.records[l.Offset] = failedRecord{letter: l.place}
	key, ok, err := r.digest(l.Key)
	if ok {
		r.latest[key], r.first = max(r.latest[key], l.Offset), min(r.first, l.Offset)
	}
	return err
}

// see notes a record of the input.
func (r *round) see(record *Record) error {
	if failed, ok := r.records[record.Offset]; ok {
		r.records[record.Offset] = failedRecord{failed.letter, true}
	}
	key, ok, err := r.digest(record.Key)
	if last, wanted := r.latest[key]; ok && wanted {
		r.latest[key] = max(last, record.Offset)
	}
	return err
}

// digest has none for a key that does not matter, or that no table could take.
func (r *round) digest(key []byte) (digest keyDigest, ok bool, err error) {
	if key == nil || r.Supersession == NeverSuperseded || r.Supersession == Untraceable {
		return digest, false, nil
	}
	err = Catch(func() error {
		canonical, err := r.Identify(key)
		sum := sha256.Sum256(canonical)
		digest = keyDigest(sum[:])
		return err
	})
	recordsFault := r.failures.faultOf(err) != Blameless
	r.failures.PanicFault = UserError
	if recordsFault {
		return digest, false, nil
	}
	return digest, err == nil, err
}

// A verdict is what is known of a letter.
type verdict int

const (
	current verdict = iota
	superseded
	undecided
	duplicate
)

func (r *round) judge(l *letter) (verdict, error) {
	failed := r.records[l.Offset]
	switch {
	case !r.in.Repartition && failed.letter != l.place:
		return duplicate, nil
	case l.version() < r.Since:
		return undecided, nil
	case r.Outdated != nil && l.row().Member != nil:
		return r.judgeByOrigin(l)
	case r.Supersession == Untraceable, !r.in.Repartition && l.Offset >= r.in.position():
		return undecided, nil // in the second case the task has been moved back, and has yet to come to the record
	}
	key, ok, err := r.digest(l.Key)
	if !ok {
		return current, err
	}
	last, watched := r.latest[key]
	expired := l.Offset < r.start
	// Compaction removes a value only for a later record, which may be a tombstone that has gone too.
	later := last > l.Offset || watched && !expired && !failed.present && l.Value != nil
	switch {
	case later && r.Supersession != PerhapsByLaterRecord:
		return superseded, nil
	case later || expired || !watched:
		return undecided, nil
	}
	return current, nil
}

func (r *round) judgeByOrigin(l *letter) (verdict, error) {
	outdated, err := r.Outdated(l.row())
	if outdated {
		return superseded, err
	}
	return current, err
}
