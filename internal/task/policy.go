package task

// A Fault is a way in which a record can be to blame for a failure.
type Fault int

func (f Fault) String() string {
	return [...]string{"blameless", "undecodable", "user error", "oversized"}[f]
}

// The faults. A failure that nobody has marked with one is Blameless, so a step that
// forgets to say stops the app and loses nothing.
const (
	Blameless Fault = iota
	Undecodable
	UserError
	Oversized
)

// An Action is what becomes of a record that is at fault.
type Action int

// The actions.
const (
	Stop Action = iota
	Skip
	DeadLetter
)

// A Policy gives each fault its action. The zero value stops for all.
type Policy struct {
	Undecodable, UserError, Oversized Action

	Topic string // of the dead letters
}

func (p *Policy) action(f Fault) Action {
	return [...]Action{Stop, p.Undecodable, p.UserError, p.Oversized}[f]
}

func (p *Policy) stopsForAll() bool { return p.Undecodable == Stop && !p.undoes() }

// undoes reports whether a record may be left out after it has had effects.
// Decoding comes before any.
func (p *Policy) undoes() bool { return p.UserError != Stop || p.Oversized != Stop }
