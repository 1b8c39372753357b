package faults

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	maxInstances = 3

	// brokerSpacing is the number of faults between two that kill a broker, where the deck allows.
	brokerSpacing = 3
)

// A kind is one type of fault.
type kind int

const (
	kill kind = iota
	wipe
	freeze
	dropHeartbeats
	scaleOut
	scaleIn
	killLeader
	killGroupCoordinator
	killTransactionCoordinator
	cutConnections
	dropReply
	cutCommitReply
	withholdCommitReply
	registryUnavailable
	compaction

	kinds // how many there are
)

func (k kind) String() string {
	return [kinds]string{
		"kill -9", "kill -9 and a wiped disk", "SIGSTOP past the session", "heartbeats lost", "scale out", "scale in",
		"partition leader killed", "group coordinator killed", "transaction coordinator killed",
		"connections cut", "reply to records or offsets dropped", "reply to a commit cut", "reply to a commit withheld",
		"registry unavailable", "compaction switched on",
	}[k]
}

// A fault is one entry of a schedule.
type fault struct {
	kind kind

	// at is where in a commit it lands.
	at commitPoint

	// choice picks an instance or a partition, modulo how many there are.
	choice int

	// delivered says what becomes of a message that was on its way when its
	// sender was killed or stopped.
	delivered bool

	// long keeps a process down until the others have taken over its work.
	long bool

	// delay comes before the fault, and lasting is how long an outage goes on
	// once it has been felt.
	delay, duration time.Duration

	// overlapsNext means that the next fault does not wait for the app to recover.
	overlapsNext bool
}

// A schedule is all that a seed decides.
type schedule struct {
	seed          uint64
	instances     int // at the start
	standbys      int
	staticMembers bool // the instances have an InstanceID
	loadBalanced  bool // the proxies act as load balancers
	faults        []fault
}

// newSchedule deals the kinds from a shuffled deck, so that every stretch as long
// as the deck has each of them once.
func newSchedule(seed uint64, length int) schedule {
	random := rand.New(rand.NewPCG(seed, 1))
	s := schedule{seed: seed, instances: 2, standbys: int(seed % 2), staticMembers: seed/2%2 == 1, loadBalanced: seed%3 == 0}
	var deck []kind
	for instances := s.instances; len(s.faults) < length; {
		if len(deck) == 0 {
			for _, k := range random.Perm(int(kinds)) {
				deck = append(deck, kind(k))
			}
		}
		// Other faults make better use of the time that a broker takes to come back.
		restarting := slices.ContainsFunc(s.faults[max(0, len(s.faults)-brokerSpacing):], func(f fault) bool { return f.kind.killsBroker() })
		i := slices.IndexFunc(deck, func(k kind) bool { return k.suits(instances) && (!restarting || !k.killsBroker()) })
		if i < 0 {
			// Whichever of scaling out and in blocks a card, the other is still in the deck.
			i = slices.IndexFunc(deck, func(k kind) bool { return k.suits(instances) })
		}
		switch deck[i] {
		case scaleOut:
			instances++
		case scaleIn:
			instances--
		}
		s.faults = append(s.faults, newFault(deck[i], random))
		deck = slices.Delete(deck, i, i+1)
	}
	return s
}

func (k kind) suits(instances int) bool {
	switch k {
	case scaleOut:
		return instances < maxInstances
	case scaleIn, freeze, dropHeartbeats:
		return instances > 1
	}
	return true
}

func newFault(k kind, random *rand.Rand) fault {
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	f := fault{
		kind: k, choice: random.IntN(maxInstances * 2 * partitions), delivered: random.IntN(2) == 0, long: random.IntN(3) == 0,
		delay: upTo(400 * time.Millisecond), duration: upTo(2 * time.Second), overlapsNext: random.IntN(4) == 0,
	}
	points := []commitPoint{anyTime, anyTime, recordsSent, recordsAnswered, offsetsSent, offsetsAnswered, commitSent, commitAnswered}
	switch k {
	case dropHeartbeats, scaleOut, registryUnavailable, compaction:
		points = []commitPoint{anyTime}
	case freeze, killTransactionCoordinator:
		points = points[2:] // only a commit shows that an instance has tasks and a transaction
	case dropReply:
		points = []commitPoint{recordsAnswered, offsetsAnswered}
	case cutCommitReply, withholdCommitReply:
		points = []commitPoint{commitAnswered}
	}
	f.at = points[random.IntN(len(points))]
	return f
}

func (k kind) killsBroker() bool {
	return k == killLeader || k == killGroupCoordinator || k == killTransactionCoordinator
}
