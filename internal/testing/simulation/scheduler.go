package simulation

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
)

// A scheduler runs one process at a time, a step at a time. All that happens
// follows from its seed.
type scheduler struct {
	random    *rand.Rand
	processes []*process
	current   *process
	steps     int
	err       error // the first failure, which ends the run

	trace *strings.Builder // nil unless it is wanted
	seen  map[string]int   // how often each rare event came about
}

// A process is a coroutine that stands for a goroutine, or for the outside world.
type process struct {
	name  string
	owner *instance // nil for the world's
	speed int       // its weight in the choice of who goes next

	ready  func() bool // nil if it waits for nothing
	ended  bool
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// unwind is the panic that ends a process in mid-step.
type unwind struct{}

func (s *scheduler) spawn(owner *instance, name string, speed int, body func()) *process {
	p := &process{name: name, owner: owner, speed: speed}
	p.resume, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (unwind{}) {
				s.err = errors.Join(s.err, fmt.Errorf("%s: panic: %v", name, cause))
			}
			p.ended = true
		}()
		p.yield = yield
		body()
	})
	s.processes = append(s.processes, p)
	return p
}

// await lets the others go on until ready holds. It may be nil.
func (s *scheduler) await(ready func() bool) {
	p := s.current
	p.ready = ready
	if !p.yield(struct{}{}) {
		panic(unwind{})
	}
}

func (s *scheduler) pause() { s.await(nil) }

// must ends the run at an error.
func (s *scheduler) must(err error) {
	if err != nil {
		s.err = fmt.Errorf("%s: %w", s.current.name, err)
		panic(unwind{})
	}
}

// runToRest runs until every process has ended or waits.
func (s *scheduler) runToRest() error {
	const mostSteps = 100_000
	for s.err == nil {
		s.reap()
		s.current = s.choose()
		if s.current == nil {
			break
		}
		s.steps++
		if s.steps > mostSteps {
			return fmt.Errorf("the instances have not come to rest after %d steps", mostSteps)
		}
		s.current.resume()
	}
	return s.err
}

func (s *scheduler) choose() (chosen *process) {
	total := 0
	for _, p := range s.processes {
		if p.owner != nil && p.owner.frozen || p.ready != nil && !p.ready() {
			continue
		}
		total += p.speed
		if s.random.IntN(total) < p.speed {
			chosen = p
		}
	}
	return chosen
}

func (s *scheduler) reap() {
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		if p.ended {
			p.stop()
		}
		return p.ended
	})
}

func (s *scheduler) endAll() {
	for _, p := range s.processes {
		p.ended = true
	}
	s.reap()
}

// chance is true one time in n.
func (s *scheduler) chance(n int) bool { return s.random.IntN(n) == 0 }

func (s *scheduler) note(format string, args ...any) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%5d  %-36s %s\n", s.steps, s.current.name, fmt.Sprintf(format, args...))
	}
}

// count notes an event that the schedules are meant to reach.
func (s *scheduler) count(event string) {
	s.seen[event]++
	s.note("%s", event)
}
