package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Each generation of an app is an app of its own, under a plan.GenerationID. The first one's meta
// topic stays for good, and its Handover leads to the generation that serves.

// A RetiredError says that a later generation has taken the outputs over.
type RetiredError struct{ Generation, Successor int }

func (e *RetiredError) Error() string {
	return fmt.Sprintf("%v: this is generation %d of the app, and generation %d has taken over; run with Config.Generation (--generation) at %[3]d, or higher to build everything again",
		plan.ErrIncompatible, e.Generation, e.Successor)
}

func (e *RetiredError) Unwrap() error { return plan.ErrIncompatible }

// A generation is what the meta topic of one holds. It has no Manifest if it has never run.
type generation struct {
	meta.Contents
	number      int
	checkpoints *task.Checkpoints
}

func (v *inventory) idOf(generation int) string {
	return plan.GenerationID(plan.BaseID(v.AppID), generation)
}

// lastGeneration follows the handovers that are done.
func (v *inventory) lastGeneration(ctx context.Context) (*generation, error) {
	for number := 1; ; {
		contents, err := v.readMeta(ctx, v.idOf(number), false)
		if err != nil {
			return nil, err
		}
		m := contents.Manifest
		if m == nil || m.Handover == nil || !m.Handover.Done || m.Handover.Successor <= number {
			return &generation{contents, number, task.IndexCheckpoints(contents.Checkpoints)}, nil
		}
		number = m.Handover.Successor
	}
}

// findPredecessor returns the generation that this one has yet to begin to follow, if any.
func (m *manifestStore) findPredecessor(ctx context.Context) (*generation, error) {
	own := max(1, m.Generation)
	if h := m.current.Handover; own == 1 && h == nil || m.current.Revision > 0 && m.current.Building == nil && (h == nil || !h.Done) {
		return nil, nil
	}
	last, err := m.lastGeneration(ctx)
	switch building := m.current.Building; {
	case err != nil:
		return nil, err
	case last.number > own:
		return nil, &RetiredError{own, last.number}
	case last.number < own && last.Manifest == nil && building == nil:
		return nil, m.checkNeverRan(ctx, m.idOf(last.number))
	case last.number == own || last.Manifest == nil || building != nil && building.Predecessor == last.number:
		return nil, nil
	case building != nil:
		return nil, fmt.Errorf("%w: generation %d has taken over since this one began to build; abandon this one, and start it again:\n  weir reset --app-id %s --generation %d",
			plan.ErrIncompatible, last.number, plan.BaseID(m.AppID), own)
	case last.Manifest.Building != nil:
		return nil, fmt.Errorf("%w: generation %d has begun to take over, and has not finished; run it until it has, or abandon it:\n  weir reset --app-id %s --generation %[2]d",
			plan.ErrIncompatible, last.number, plan.BaseID(m.AppID))
	}
	// Where it stands must be committed, or this one could begin beyond it.
	committed, err := (&meta.Reader{Topic: meta.Topic(m.idOf(last.number)), Client: m.Client, Options: m.ClientOptions}).Read(ctx)
	last.checkpoints = task.IndexCheckpoints(committed.Checkpoints)
	return last, err
}

// checkNeverRan refuses to follow a generation that has lost its meta topic, which alone says what its streams have written.
func (m *manifestStore) checkNeverRan(ctx context.Context, id string) error {
	offsets, err := kafka.GroupOffsets(ctx, m.Client, id)
	if err != nil || len(offsets) == 0 {
		return err
	}
	return fmt.Errorf("%w: consumer group %q has offsets, but topic %q holds no manifest, so no generation can take over from it\nRun %s. "+
		"For its streams to go on where they stood, also give Config.Start that group (--start group:%[2]s)", plan.ErrIncompatible, id, meta.Topic(id), task.UnderNewAppID)
}

// inherit readies the manifest that is to be revised, and returns the inputs that have lost records.
func (s *survey) inherit() (expired []string, err error) {
	s.before = s.current.Manifest
	if s.predecessor == nil {
		return s.expired(s.current), nil
	}
	old := s.predecessor.Manifest
	expired = s.expired(old)
	s.before.Building = &plan.Building{Predecessor: s.predecessor.number}
	s.before.Split = slices.Concat(old.Split, slices.Sorted(maps.Keys(old.Routes)))
	for _, source := range s.sources() {
		if source.Stateful && slices.Contains(expired, source.Name) && !s.Start.Earliest {
			return nil, fmt.Errorf("%w: topic %q no longer has all the records that generation %d has read, so a new one would lack what came of them\n"+
				"To build it from what is left, and lose the rest, set Config.Start to the earliest records (--start earliest)", plan.ErrIncompatible, source.Name, s.predecessor.number)
		}
		if slices.Contains(old.Inputs, source.Name) && old.Topics[source.Name].Is(s.found[source.Name].ID) {
			s.before.Building.Inputs = append(s.before.Building.Inputs, source.Name)
		}
	}
	s.before.Outputs = map[string]plan.Output{}
	for _, d := range old.Definitions {
		if record := old.Topics[d.Name]; d.Kind == plan.OutputResource && s.found[d.Name].Partitions > 0 && record.Is(s.found[d.Name].ID) {
			out := old.Outputs[d.Name]
			s.before.Outputs[d.Name] = plan.Output{Partitions: cmp.Or(out.Partitions, record.Partitions), Shared: out.Shared}
		}
	}
	return expired, nil
}

// lead makes the first generation's meta topic lead to this one, which has no other to wait for.
func (m *Manager) lead(ctx context.Context) error {
	v := m.inventory
	root := meta.Topic(v.idOf(1))
	found, err := v.describe(ctx, []string{root}, func(string) bool { return false })
	if err == nil && len(found) == 0 {
		if v.ReadOnly {
			return fmt.Errorf("the app has never run, and is set to create no topics, so it cannot start at generation %d; leave Config.Generation out", v.Generation)
		}
		spec, _ := metaTopic.spec(v.Defaults)
		spec.Name, spec.Partitions, spec.ReplicationFactor = root, 1, v.ReplicationFactor
		if err = kafka.CreateTopics(ctx, v.Client, v.Log, spec)[root]; err != nil {
			err = retry.Kafka(fmt.Errorf("cannot create topic %q: %w", root, err))
		}
	}
	if err != nil {
		return err
	}
	return v.update(ctx, v.idOf(1), func(first *meta.Manifest) bool {
		if h := first.Handover; first.Revision > 0 && (h == nil || !h.Done || h.Successor >= v.Generation) {
			return false
		}
		first.Version, first.Handover = first.Version+1, &plan.Handover{Successor: v.Generation, Done: true}
		return true
	})
}

// TakeOver does the next step of a handover, given how the predecessor stands. It returns what
// it waits for, or "" once none of the predecessor's tasks can commit any more.
func (m *Manager) TakeOver(ctx context.Context, old *meta.Manifest, checkpoints *task.Checkpoints, prober Prober) (waits string, err error) {
	v, number := m.inventory, m.Manifest.Building.Predecessor
	id, h := v.idOf(number), old.Handover
	group, err := kafka.DescribeGroup(ctx, v.Client, id)
	running := err == nil && len(group.Members) > 0
	next := &plan.Handover{Successor: v.Generation, Done: !m.Plan.Drains}
	switch {
	case err != nil:
		return "", err
	case h != nil && h.Successor != v.Generation && h.Done:
		return "", ErrReload
	case h != nil && h.Successor != v.Generation:
		return fmt.Sprintf("generation %d to take over, or to be abandoned", h.Successor), nil
	case h != nil && h.Done && !running:
		return "", nil
	case h != nil && running:
		return fmt.Sprintf("the instances of generation %d to hand over and stop", number), nil
	case h == nil && running && old.Due() && m.Plan.Drains:
		return fmt.Sprintf("generation %d to finish its own change", number), nil
	case h != nil:
		// The request has fenced any instance that starts now, so what it has left stays as it is.
		if left, err := m.leftUndone(ctx, id, old, checkpoints, prober); left != "" || err != nil {
			return fmt.Sprintf("generation %d to be started once more and hand over, as a stream's output would otherwise have a gap: %s", number, left), err
		}
		next.Done = true
	}
	return "the handover to be recorded", v.update(ctx, id, func(now *meta.Manifest) bool {
		if now.Version != old.Version {
			return false
		}
		now.Version, now.Handover = now.Version+1, next
		return true
	})
}

// A Prober reports whether a partition has committed records from an offset on.
type Prober func(ctx context.Context, at task.TopicPartition, from int64) (bool, error)

// leftUndone describes work that a generation which has stopped has taken on, and not finished. It may be
// unable to start again, so the user can give that work up by deleting the topic that holds it.
func (m *Manager) leftUndone(ctx context.Context, id string, old *meta.Manifest, checkpoints *task.Checkpoints, prober Prober) (string, error) {
	repartitions, changelogs := old.StepTopics(id)
	internal := slices.DeleteFunc(slices.Concat(changelogs, repartitions), func(topic string) bool { return old.Topics[topic].Partitions == 0 })
	found, err := m.inventory.describe(ctx, internal, func(string) bool { return false })
	if err != nil {
		return "", err
	}
	whole := len(internal) > 0 && !slices.ContainsFunc(internal, func(topic string) bool { return found[topic].Partitions == 0 })
	const undone = "it has not passed on all of topic %q partition %d. If it cannot start, delete topic %q to give that up"
	for _, topic := range slices.Concat(repartitions, m.Manifest.Building.Inputs) {
		for partition := range old.Topics[topic].Partitions {
			at := task.TopicPartition{Topic: topic, Partition: partition}
			c := cmp.Or(checkpoints.Input(at), &task.Checkpoint{})
			if c.Pending && whole {
				return fmt.Sprintf(undone, topic, partition, internal[0]), nil
			}
			if found[topic].Partitions == 0 {
				continue // the user's, or deleted
			}
			if unread, err := prober(ctx, at, c.Offsets[topic]); unread || errors.Is(err, kerr.OffsetOutOfRange) {
				return fmt.Sprintf(undone, topic, partition, topic), nil
			} else if err != nil {
				return "", err
			}
		}
	}
	return "", nil
}
