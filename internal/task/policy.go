package task

import (
	"cmp"
	"fmt"
	"slices"
)

// A Fault is a way in which a record can be to blame for a failure.
type Fault int

// The faults. A failure that nobody has laid to one is Blameless, so a step that
// forgets to say stops the app and loses nothing.
const (
	Blameless Fault = iota
	Undecodable
	UserError
	Oversized
)

func (f Fault) String() string {
	return [...]string{"blameless", "undecodable", "user error", "oversized"}[f]
}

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

// SetPolicy gives every sub-topology the policy, and the topic of its dead
// letters as one more output. It returns that topic, if there is need of one.
func (p *Plan) SetPolicy(policy Policy, appID string) (topic string, err error) {
	actions := []Action{policy.Undecodable, policy.UserError, policy.Oversized}
	if slices.Min(actions) < Stop || slices.Max(actions) > DeadLetter {
		return "", fmt.Errorf("Config.OnFailure has the actions %d; give Stop, Skip or DeadLetter for each", actions)
	}
	if slices.Contains(actions, DeadLetter) {
		topic = cmp.Or(policy.Topic, appID+"-dead-letters")
		if use := p.useOf(topic); use != "" {
			return "", fmt.Errorf("dead letters would go to topic %q, which the topology %s; give Config.OnFailure.DeadLetterTopic a topic of their own", topic, use)
		}
	}
	policy.Topic = topic
	for _, sub := range p.Subs {
		sub.Policy = policy
		if topic != "" {
			sub.Outputs = append(sub.Outputs, Output{Topic: topic})
		}
	}
	return topic, nil
}

func (p *Plan) useOf(topic string) string {
	for _, sub := range p.Subs {
		switch {
		case sub.inputIndex(topic) >= 0, p.HasGlobal(topic):
			return "reads"
		case slices.Contains(sub.written(), topic), slices.ContainsFunc(sub.Stores, func(s Store) bool { return s.Changelog == topic }):
			return "writes"
		}
	}
	return ""
}
