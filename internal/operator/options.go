package operator

import (
	"time"

	"github.com/weirstreams/weir/internal/plan"
)

// The names of the options that steps which go by event time share.
const (
	Grace           = "Grace"
	MaxTimeJump     = "MaxTimeJump"
	AdvanceWhenIdle = "AdvanceWhenIdle"
)

// Millis returns a duration that a step was given in milliseconds, and reports
// one that is below least or has a smaller part.
func Millis(b *plan.Builder, n *plan.Node, what string, d, least time.Duration) int64 {
	switch {
	case d < least:
		b.Errorf(n, "%s is %v; it must be at least %v", what, d, least)
	case d%time.Millisecond != 0:
		b.Errorf(n, "%s is %v; it must be whole milliseconds, as Kafka's timestamps are", what, d)
	}
	return max(d, least).Milliseconds()
}

// A Timing is what a step's options say about its watermark.
type Timing struct {
	Grace, MaxJump, IdleAfter int64
}

// TimingOf reads and checks those of the options above that a step was given.
func TimingOf(b *plan.Builder, n *plan.Node, options map[string]any) Timing {
	read := func(name string, least time.Duration) int64 {
		if d, ok := options[name].(time.Duration); ok {
			return Millis(b, n, name, d, least)
		}
		return 0
	}
	return Timing{read(Grace, 0), read(MaxTimeJump, time.Millisecond), read(AdvanceWhenIdle, time.Millisecond)}
}

// Declare adds the options to how a step goes by time.
func (t Timing) Declare(how plan.Time) *plan.Time {
	how.Grace, how.MaxJump, how.IdleAfter = t.Grace, t.MaxJump, t.IdleAfter
	return &how
}

// RequireGrace reports a step that drops late records and was not given a Grace, so
// that no record is lost to a default that nobody chose.
func RequireGrace(b *plan.Builder, n *plan.Node, options map[string]any) {
	if _, given := options[Grace]; !given {
		b.Errorf(n, "it drops records that come late, so it must be told how far out of order an input partition may be; "+
			"add an option such as topology.Grace(time.Minute), or topology.Grace(0) to wait for none. "+
			"An app that has already run without the option keeps its state and its results with topology.Grace(0)")
	}
}
