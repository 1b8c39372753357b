package clickhouse

import (
	"context"
	"slices"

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
