package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// childLanes is the number of probed children in each partition. A program's own
// placement is unknown, so there are enough to leave out none of its partitions.
const childLanes = 16

// A Prober times edits on their way to the committed output. It has lanes in
// every partition of every input. A lane is one row, of a family that no other
// lane has, with at most one edit under way. The edits are part of the workload,
// so later checks cover them.
type Prober struct {
	job      *Job
	consumer *kgo.Client
	lanes    map[string]*lane // by the family's key
	waiting  int
}

type lane struct {
	edit   event
	family int32
	sent   time.Time // zero while no edit is under way
}

// A RoundTrip is a probe that has come back.
type RoundTrip struct {
	Sent, Seen time.Time
}

// NewProber needs all of the input loaded, and the outputs created.
func NewProber(ctx context.Context, j *Job) (*Prober, error) {
	if j.loaded < j.Len() {
		return nil, errors.New("probes come after the workload; call LoadAll first")
	}
	p := &Prober{job: j, lanes: map[string]*lane{}}
	if err := p.chooseLanes(); err != nil {
		return nil, err
	}
	var err error
	p.consumer, err = j.follow(ctx, j.Outputs()...)
	return p, err
}

func (p *Prober) chooseLanes() error {
	j, taken := p.job, map[kafkaio.Partition]int{}
	offer := func(edit event, family int32, quota int) error {
		if j.probed[family] || !j.checker.want.parents[family].exists {
			return nil
		}
		record, err := j.encoder.record(edit)
		if err != nil {
			return err
		}
		if at := partitionOf(record); taken[at] < quota {
			taken[at]++
			j.probed[family], p.lanes[parentID(family)] = true, &lane{edit: edit, family: family}
		}
		return nil
	}
	parentLanes := len(kinds) * j.cfg.ParentPartitions
	for id := int32(0); int(id) < len(j.checker.want.parents) && len(p.lanes) < parentLanes; id++ {
		if err := offer(event{isParent: true, id: id, row: j.checker.want.parents[id]}, id, 1); err != nil {
			return err
		}
	}
	all := parentLanes + childLanes*j.cfg.Partitions
	for id := int32(0); int(id) < len(j.checker.want.children) && len(p.lanes) < all; id++ {
		if child := j.checker.want.children[id]; child.inFamily() {
			if err := offer(event{id: id, row: child}, child.parent, childLanes); err != nil {
				return err
			}
		}
	}
	if len(p.lanes) < all {
		return fmt.Errorf("the workload has families for only %d of %d probes; make it larger, or give it fewer partitions", len(p.lanes), all)
	}
	return nil
}

// Close releases the Prober's connections.
func (p *Prober) Close() { p.consumer.Close() }

// Waiting returns the number of probes that are under way.
func (p *Prober) Waiting() int { return p.waiting }

// Send starts a probe in each lane that has none, and returns once Kafka has them.
func (p *Prober) Send(ctx context.Context) error {
	now := time.Now()
	for _, l := range p.lanes {
		if l.sent.IsZero() {
			l.sent = now
			l.edit.row.version++
			p.job.events = append(p.job.events, l.edit)
			p.waiting++
		}
	}
	return p.job.LoadAll(ctx)
}

// Receive reads the committed output for the given time, and returns the probes
// that have come back in it.
func (p *Prober) Receive(ctx context.Context, d time.Duration) ([]RoundTrip, error) {
	window, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	var trips []RoundTrip
	for window.Err() == nil {
		fetches := p.consumer.PollFetches(window)
		seen := time.Now()
		if err := fetches.Err(); err != nil && window.Err() == nil {
			return nil, fmt.Errorf("reading %v: %w", p.job.Outputs(), err)
		}
		for _, record := range fetches.Records() {
			l, err := p.answered(ctx, record)
			if err != nil {
				return nil, fmt.Errorf("the record %s: %w", placeOf(record), err)
			}
			if l != nil {
				trips = append(trips, RoundTrip{Sent: l.sent, Seen: seen})
				l.sent = time.Time{}
				p.waiting--
			}
		}
	}
	return trips, context.Cause(ctx)
}

// answered returns the lane whose edit the record shows, if there is one.
func (p *Prober) answered(ctx context.Context, record *kgo.Record) (*lane, error) {
	key, err := kafkaio.Decode[string](ctx, p.job.registry, record.Key)
	l := p.lanes[key]
	if err != nil || l == nil || l.sent.IsZero() || record.Value == nil {
		return nil, err
	}
	family, err := kafkaio.Decode[Family](ctx, p.job.registry, record.Value)
	shown := family.shows(&p.job.cfg.Spec, l.family, l.edit.row)
	if !l.edit.isParent {
		shown = slices.ContainsFunc(family.Children, func(c Child) bool { return c.shows(l.edit.id, l.edit.row) })
	}
	if err != nil || !shown {
		return nil, err
	}
	return l, nil
}
