package clickhouse

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// A gap is a range of offsets, of which some became dead letters and so have no row.
type gap struct {
	From  int64 `json:"f,omitempty"`
	Until int64 `json:"u,omitempty"`
	Count int64 `json:"n,omitempty"`
}

// gaps are in order, with the unused ones last. They must fit in the metadata, so the closest are joined.
type gaps [32]gap

func (g *gaps) find(offset int64) int {
	return slices.IndexFunc(g[:], func(each gap) bool { return each.From <= offset && offset < each.Until })
}

func (g *gaps) add(offset int64) {
	if i := g.find(offset); i >= 0 {
		g[i].Count = min(g[i].Count+1, g[i].Until-g[i].From)
		return
	}
	used := slices.DeleteFunc(slices.Clone(g[:]), func(each gap) bool { return each.Count == 0 })
	place := len(used)
	for place > 0 && used[place-1].From > offset {
		place--
	}
	used = slices.Insert(used, place, gap{offset, offset + 1, 1})
	if len(used) > len(g) {
		closest := 1
		for i := 2; i < len(used); i++ {
			if used[i].From-used[i-1].Until < used[closest].From-used[closest-1].Until {
				closest = i
			}
		}
		a, b := used[closest-1], used[closest]
		used = slices.Replace(used, closest-1, closest+1, gap{a.From, b.Until, a.Count + b.Count})
	}
	copy(g[:], used)
}

// reject sends dead letters, and notes them so that the comparison does not miss their rows.
func (p *partition) reject(ctx context.Context, gen *feed.Generation, letters ...feed.DeadLetter) error {
	if err := gen.Reject(ctx, letters...); err != nil {
		return err
	}
	for _, l := range letters {
		p.metadata.Gaps.add(l.Record.Offset)
	}
	return nil
}

// readDeadLetters learns from the dead-letter topic which offsets of the joined gaps are letters.
// A gap of which that topic has lost some is left to its count.
func (c *comparer) readDeadLetters(ctx context.Context) error {
	topic, from, gaps := c.link.DeadLetterTopic, c.partition.fence, &c.partition.metadata.Gaps
	owner, input := task.LetterOwner{App: from.App}, task.TopicPartition{Topic: from.Topic, Partition: from.Partition}
	starts, ends, err := kafka.ListExtent(ctx, c.admin, topic, kafka.LastStable)
	if err != nil {
		return err
	}
	var sent, distinct [len(gaps)]int64
	c.deadLetters = map[int64]bool{}
	err = kafka.ReadRange(ctx, c.link.Options(), kafka.Range{Topic: topic, From: maps.Clone(starts), End: ends}, func(records []*kgo.Record) error {
		for _, r := range records {
			origin, own := owner.OriginOf(task.ConvertHeaders[task.Header](r.Headers))
			offset := origin.Offset()
			i := gaps.find(offset)
			if !own || origin.App != owner.App || origin.TopicPartition != input || i < 0 {
				continue
			}
			sent[i]++
			if !c.deadLetters[offset] {
				c.deadLetters[offset] = true
				distinct[i]++
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot read the dead letters: %w", acl.Denied(err, acl.Topic(topic, acl.Read)))
	}
	whole := !slices.ContainsFunc(slices.Collect(maps.Values(starts)), func(start int64) bool { return start > 0 })
	for i, g := range gaps { // a letter that is sent again is counted again
		c.listed[i] = distinct[i] >= g.Count || whole && sent[i] >= g.Count
	}
	return nil
}
