package task

// timerSize is the bytes that one firing counts for in a Run.
const timerSize = 128

// A Timer is work that falls due with time, such as closing windows. It is done a
// piece at a time, ahead of the next record, and a commit may fall between any two
// pieces. So one record may close a million windows, and no transaction is the
// larger for it. What is due must therefore follow from the stores and the clocks.
type Timer interface {
	Due() bool
	Fire() error

	// Alarm returns the wall time at which it will be due without more input, or Never.
	Alarm() int64
}

// Timers holds a task's timers, and the wall time.
type Timers struct {
	all  []Timer
	wall int64 // as of the last Tick
}

// Schedule adds a timer. The earlier ones go first, so that a step has all that its
// parents release at a time before it acts on that time.
func (s *Timers) Schedule(c Timer) { s.all = append(s.all, c) }

func (s *Timers) due() Timer {
	for _, c := range s.all {
		if c.Due() {
			return c
		}
	}
	return nil
}

// Wall returns the wall time of the last Tick, in Unix milliseconds.
func (s *Timers) Wall() int64 { return s.wall }
