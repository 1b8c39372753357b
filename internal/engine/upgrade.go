package engine

import (
	"errors"
	"fmt"
	"slices"
)

// ErrIncompatible is wrapped by the refusal of a topology that does not fit what
// its app has stored.
var ErrIncompatible = errors.New("the topology does not fit the app's earlier runs")

// InputTopics lists the user's topics that the plan reads.
func (p *Plan) InputTopics() (topics []string) {
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			if !in.Repartition {
				topics = append(topics, in.Topic)
			}
		}
	}
	return topics
}

// CheckUpgrade refuses a plan that would give wrong results after runs with
// other definitions, which have read some topics already.
func (p *Plan) CheckUpgrade(before []Definition, read []string) error {
	var errs []error
	named := func(all []Definition, name string) int {
		return slices.IndexFunc(all, func(d Definition) bool { return d.Name == name })
	}
	for _, now := range p.Definitions {
		if i := named(before, now.Name); i >= 0 {
			if before[i].From != now.From {
				errs = append(errs, fmt.Errorf("%s was built by %s and would now be built by %s", now.Name, before[i].From, now.From))
			}
		} else if i := slices.IndexFunc(now.Inputs, func(t string) bool { return slices.Contains(read, t) }); i >= 0 {
			errs = append(errs, fmt.Errorf("%s is new, and would lack all that has been read from topic %q", now.Name, now.Inputs[i]))
		}
	}
	for _, old := range before {
		if !old.Output && named(p.Definitions, old.Name) < 0 {
			errs = append(errs, fmt.Errorf("%s is gone, and what it holds would be lost", old.Name))
		}
	}
	return Incompatible(errs...)
}

// Incompatible turns any reasons for a refusal into one error, with the way out.
func Incompatible(reasons ...error) error {
	if err := errors.Join(reasons...); err != nil {
		return fmt.Errorf("%w:\n%w\nUndo the change, or run under a new AppID, which reads the inputs from their start", ErrIncompatible, err)
	}
	return nil
}
