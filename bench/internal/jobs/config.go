package jobs

import (
	"fmt"
	"math"
	"slices"
)

// Kind names a job. It is also the style that the program and the peer are given.
type Kind string

// The jobs.
const (
	Windows Kind = "windows"
	Join    Kind = "join"

	RekeyedWindows Kind = "rekeyed-windows"
	RekeyedJoin    Kind = "rekeyed-join"
	RegroupedJoin  Kind = "regrouped-join"
)

// Kinds lists the jobs.
var Kinds = []Kind{Windows, Join, RekeyedWindows, RekeyedJoin, RegroupedJoin}

// Counts reports whether the job is a window count. The others are joins.
func (k Kind) Counts() bool { return k == Windows || k == RekeyedWindows }

// HasPeer reports whether Kafka Streams does the job too. After a rekey its join gives a
// click the row that happens to be there, which no check of exact results would pass.
func (k Kind) HasPeer() bool { return k.Counts() || !k.rekeyed() }

func (k Kind) rekeyed() bool { return k != Windows && k != Join }

// Spec decides the records of a job. Equal Specs give equal records, but for a
// shift of their times by whole windows.
type Spec struct {
	Kind   Kind
	Seed   uint64
	Events int // clicks
	Keys   int // users
}

// Config says what a Job loads, and where.
type Config struct {
	Brokers     []string
	RegistryURL string
	Prefix      string
	Spec        Spec

	// Partitions is the partition count of the topics. Default: 4.
	Partitions int
}

// Validate reports whether the Spec can be generated.
func (s Spec) Validate() error {
	// Users and clicks are numbered as int32.
	const most = math.MaxInt32 / 4
	switch {
	case !slices.Contains(Kinds, s.Kind):
		return fmt.Errorf("there is no job %q; give one of %v", s.Kind, Kinds)
	case s.Events < 1 || s.Events > most:
		return fmt.Errorf("a job cannot have %d events; give 1 to %d", s.Events, most)
	case s.Keys < 1 || s.Keys > most:
		return fmt.Errorf("a job cannot have %d keys; give 1 to %d", s.Keys, most)
	}
	return nil
}
