package streamstest

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/topology"
)

// A release is the topology that a driver runs, and what the earlier ones have left.
type release struct {
	graph    *plan.Graph
	manifest plan.Manifest
	graces   task.Graces
	counts   map[string]int32 // the partitions that its tasks know of
	changing bool             // the plan has stages that are not over
	expired  []string
}

// Restart starts a topology, which may be a new release of the last one, as on a machine with an
// empty disk: it restores the stores from their changelogs and goes on from the last commit. It
// clears the error that stopped the last one.
//
// It does with a new release what an app would. If that is refused, the last one goes on. Otherwise
// the next Commit also computes again all that the release has changed.
func (d *Driver) Restart(t *topology.Topology) error {
	if t == nil {
		return errors.New("streamstest: the topology is nil; check the error from Build")
	}
	return d.revise((*plan.Graph)(t).UnderTest(d.expose), nil)
}

// AddPartitions raises the partition count of an input or an output to total. Send then places
// keys over all of them, as a producer would. The next Commit reports a failure.
func (d *Driver) AddPartitions(topic string, total int32) {
	internal := slices.Concat(d.manifest.StepTopics(appID))
	if now := d.partitions[topic]; now == 0 || total < now || slices.Contains(internal, topic) {
		d.unsent = cmp.Or(d.unsent, fmt.Errorf("streamstest: topic %q cannot go from %d partitions to %d; name an input or an output, and more than it has", topic, now, total))
		return
	}
	log := d.topic(topic)
	log.partitions, d.partitions[topic] = append(log.partitions, make([][]task.Record, total-d.partitions[topic])...), total
}

// Expire commits what was sent, and then has an input lose all its records, as to retention. A
// release that needs them is refused from then on.
func (d *Driver) Expire(topic string) error {
	if !d.accepts(topic) {
		return d.unsent
	}
	err := d.Commit()
	if err == nil {
		log := d.topic(topic)
		log.starts, d.expired = map[int32]int64{}, append(d.expired, topic)
		for partition, records := range log.partitions {
			log.starts[int32(partition)] = int64(len(records))
		}
	}
	return err
}

// revise starts a graph under the manifest that it needs, unless it is refused.
func (d *Driver) revise(g *plan.Graph, misplaced *task.MisplacedError) error {
	first := g.Plan(appID)
	if _, err := d.setPolicy(first); err != nil {
		return err
	}
	partitions := maps.Clone(d.partitions)
	for _, topic := range inputsOf(first) {
		partitions[topic] = cmp.Or(partitions[topic], d.config.Partitions, 3)
	}
	r, err := g.Revise(appID, &d.manifest, plan.Facts{
		Partitions: partitions, Before: d.counts, Placed: task.IndexCheckpoints(d.checkpoints).Placed,
		Expired: d.expired, Misplaced: misplaced, Retired: d.config.RetiredOutputs,
	})
	switch {
	case err != nil:
		return err
	case misplaced != nil && r.Version == d.manifest.Version:
		return misplaced
	}

	p, err := g.PlanUnder(appID, &r.Manifest)
	if err != nil {
		return err
	}
	deadLetters, _ := d.setPolicy(p) // as for the first
	counts, err := p.Partitions(partitions)
	if err != nil {
		return err
	}
	if err := d.Close(); err != nil {
		return err
	}
	d.graph, d.manifest, d.plan, d.deadLetters = g, r.Manifest, p, deadLetters
	d.partitions, d.counts = counts, maps.Clone(counts)
	d.err = d.start()
	return d.err
}

func (d *Driver) setPolicy(p *plan.Plan) (deadLetters string, err error) {
	policy := d.config.OnFailure
	deadLetters, err = p.SetPolicy(task.Policy{
		Undecodable: task.Action(policy.Undecodable), UserError: task.Action(policy.UserError), Oversized: task.Action(policy.Oversized), Topic: policy.DeadLetterTopic,
	}, appID)
	if err != nil {
		return "", fmt.Errorf("streamstest: %w", err)
	}
	return deadLetters, nil
}

func (d *Driver) start() (err error) {
	d.tasks, d.readers, d.changing = nil, map[storeID]any{}, d.plan.Change.Stages > 0
	d.placements, d.checked = &task.Placements{}, &task.Checked{}
	d.graces, _ = d.plan.AdoptGraces(d.graces, d.checkpoints)
	options := state.Options{Memory: 64 << 20, Logger: slog.New(slog.DiscardHandler)}
	if d.chance(2) {
		options.Memory = 4 << 10
	}
	if d.db, err = state.Open(options); err != nil {
		return err
	}
	d.time.watch, d.time.lastInput = task.NewIdleWatch(d.plan.Groups), d.wall
	if err := d.openGlobals(); err != nil {
		return err
	}
	committed := task.IndexCheckpoints(d.checkpoints)
	for _, sub := range d.plan.Subs {
		for partition := range sub.Tasks(d.counts) {
			t := &activeTask{driver: d, sub: sub, partition: partition}
			d.tasks = append(d.tasks, t)
			if err := t.startFrom(committed); err != nil {
				return err
			}
		}
	}
	return d.followKeys(d.plan.CheckPlacements(d.placements, committed.Placed))
}

// followKeys does what an app does when a task fails: it reroutes an input whose keys have moved.
func (d *Driver) followKeys(err error) error {
	if misplaced, ok := errors.AsType[*task.MisplacedError](err); ok {
		return d.revise(d.graph, misplaced)
	}
	return err
}

func (d *Driver) grown() bool { return !maps.Equal(d.counts, d.partitions) }

// changeMoves reports whether advance has something to do.
func (d *Driver) changeMoves() bool {
	if d.grown() || !d.changing {
		return d.grown()
	}
	ended := task.IndexCheckpoints(d.checkpoints).Stage(d.plan.Subs, d.counts)
	return ended == d.plan.Change.Stages || slices.ContainsFunc(d.tasks, func(t *activeTask) bool {
		_, begun := t.Stage()
		return begun <= ended
	})
}

// advance plays the part of an app's watch on its topics and its manifest. With a seed, it may be late.
func (d *Driver) advance() error {
	switch {
	case !d.changeMoves() || d.chance(2):
		return nil
	case d.grown():
		return d.revise(d.graph, nil)
	}
	ended := task.IndexCheckpoints(d.checkpoints).Stage(d.plan.Subs, d.counts)
	if ended == d.plan.Change.Stages {
		d.manifest, d.changing = d.manifest.Completed(appID), false
		if d.manifest.Version != d.plan.Change.Version {
			return d.revise(d.graph, nil)
		}
		return nil
	}
	ends := map[task.TopicPartition]int64{}
	for topic, count := range d.counts {
		for partition := range count {
			at := task.TopicPartition{Topic: topic, Partition: partition}
			ends[at] = d.end(at)
		}
	}
	for _, t := range d.tasks {
		t.BeginStage(ended+1, ends)
	}
	return nil
}
