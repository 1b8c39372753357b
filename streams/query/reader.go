package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A page is shared out among the partitions. It ends at the first row past its bytes.
const (
	firstPage   = 128
	largestPage = 16 << 10
	pageBytes   = 8 << 20
)

// A reader is a table without its types. It puts a read's answer together from those
// of the partitions. An id is a key's canonical bytes.
type reader struct {
	router
	only *int32 // if set, the one partition that is read
}

// A storedRow is a row as it goes between instances.
type storedRow struct {
	ID    []byte `json:"id"`
	Value []byte `json:"value"`
	Time  int64  `json:"time"`
	Large bool   `json:"large,omitempty"` // a group, whose Value is left out

	partition int32
	rank      []byte
}

const nowhere = -1

func (r *reader) partitions(s *queryable.Instance) (all []int32) {
	if r.spec.Global {
		return []int32{0}
	}
	for partition := range s.Partitions[s.Places[r.spec.Name].Entry] {
		all = append(all, partition)
	}
	return all
}

// readable returns the partitions that a read may look in.
func (r *reader) readable(s *queryable.Instance) ([]int32, error) {
	all := r.partitions(s)
	switch {
	case r.only == nil:
		return all, nil
	case slices.Contains(all, *r.only):
		return []int32{*r.only}, nil
	}
	return nil, refuse("there is no partition %d; give one from 0 to %d", *r.only, len(all)-1)
}

// locate returns the partition in which a key ought to lie, or nowhere, and whether it
// can lie in no other. It never encodes a key's framing, which could register a schema.
func (r *reader) locate(s *queryable.Instance, id []byte) (partition int32, sure bool) {
	place := s.Places[r.spec.Name]
	count := s.Partitions[place.Entry]
	switch {
	case r.only != nil:
		return *r.only, true
	case r.spec.Global || count == 1:
		return 0, true
	case place.Anywhere || place.Opaque:
		return nowhere, false
	}
	sure = place.Group == ""
	if !sure {
		shown, known := s.Placements.Of(place.Group)
		if !known || shown.Opaque {
			return nowhere, false
		}
		candidates := task.Candidates(place.By)
		place.By = candidates[max(0, slices.IndexFunc(candidates, func(p task.Partitioner) bool { return p.Name == shown.By[0] }))]
		place.Header, sure = shown.Form, len(shown.By) == 1
	}
	id = id[:max(0, len(id)-place.Wraps*operator.SpanSize)]
	if place.Part != nil {
		id = place.Part(id)
	}
	err := task.Catch(func() error {
		partition = place.By.Place(slices.Concat(place.Header, id), count)
		return nil
	})
	if err != nil || partition < 0 || partition >= count {
		return nowhere, false
	}
	return partition, sure
}

// find returns nil only once every partition that could have the key has said no.
func (r *reader) find(ctx context.Context, id []byte) (*storedRow, error) {
	s, err := r.instance()
	if err != nil {
		return nil, err
	}
	partitions, err := r.readable(s)
	if err != nil {
		return nil, err
	}
	likely, sure := r.locate(s, id)
	if likely != nowhere {
		if row, err := r.findIn(ctx, s, id, []int32{likely}); row != nil || err != nil || sure {
			return row, err
		}
	}
	return r.findIn(ctx, s, id, slices.DeleteFunc(partitions, func(p int32) bool { return p == likely }))
}

func (r *reader) findIn(ctx context.Context, s *queryable.Instance, id []byte, partitions []int32) (row *storedRow, err error) {
	pages, err := r.ask(ctx, s, request{Partitions: partitions, Key: id})
	for _, p := range pages {
		switch {
		case len(p.Rows) == 0:
		case row != nil && r.spec.Place.Anywhere:
			return nil, ambiguous(row, &p.Rows[0])
		case row == nil || r.prefer(s, &p.Rows[0], row) < 0:
			row = &p.Rows[0]
		}
	}
	return row, err
}

// ambiguous is for the rows of one key in a processor's store. Neither replaces the other.
func ambiguous(a, b *storedRow) error {
	return fmt.Errorf(`%w, such as %d and %d; read each by itself, with Table.Partition or the parameter "partition"`,
		ErrAmbiguous, min(a.partition, b.partition), max(a.partition, b.partition))
}

// prefer orders the rows of a key that producers have put in several partitions. The one
// that counts is where the key ought to lie, or else the latest.
func (r *reader) prefer(s *queryable.Instance, a, b *storedRow) int {
	switch likely, _ := r.locate(s, a.ID); likely {
	case a.partition:
		return -1
	case b.partition:
		return 1
	}
	return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.partition, a.partition))
}

func (r *reader) owner(ctx context.Context, id []byte) (Owner, error) {
	s, err := r.instance()
	if err != nil {
		return Owner{}, err
	}
	if _, err := r.readable(s); err != nil {
		return Owner{}, err
	}
	partition, sure := r.locate(s, id)
	if !sure {
		switch row, err := r.find(ctx, id); {
		case err != nil:
			return Owner{}, err
		case row != nil:
			partition = row.partition
		case r.spec.Place.Anywhere:
			return Owner{}, errors.New("no partition has it, and only the processor knows which will; for the owner of a partition, use Table.Partition")
		case partition == nowhere:
			return Owner{}, errors.New("no partition has it, and only its producer knows which will; to have weir place the keys, repartition the table")
		}
	}
	owner := &s.Self
	if !r.spec.Global && !s.Has(queryable.StorePartition{Store: r.spec.Store, Partition: partition}, false) {
		owner, _ = s.Hosts(r.spec.Store, partition)
		if owner == nil {
			return Owner{}, queryable.Retry("partition %d is between owners", partition)
		}
	}
	return Owner{Instance: owner.ID, Address: owner.Address, Partition: partition, Local: owner.ID == s.Self.ID}, nil
}

// scan yields the rows within some bounds. Its first page has about size rows.
func (r *reader) scan(ctx context.Context, b bounds, size int) iter.Seq2[*storedRow, error] {
	return func(yield func(*storedRow, error) bool) {
		for size := size; ; size = min(4*size, largestPage) {
			rows, upTo, err := r.nextPage(ctx, b, size)
			if err != nil {
				yield(nil, err)
				return
			}
			for i, row := range rows {
				if i+1 < len(rows) && bytes.Equal(row.ID, rows[i+1].ID) {
					yield(nil, r.aboutKey(row.ID, ambiguous(row, rows[i+1])))
					return
				}
				if !yield(row, nil) {
					return
				}
			}
			b.After = upTo
			if upTo == nil {
				return
			}
		}
	}
}

func (r *reader) aboutKey(id []byte, err error) error {
	key, _ := r.order.decode(id) // it has been ranked, so it decodes
	return fmt.Errorf("key %s: %w", quote(key.Interface()), err)
}

// nextPage returns the rows up to an id that every partition has reached, or with none
// all that are left. Only a processor's store can give several rows with one id.
func (r *reader) nextPage(ctx context.Context, b bounds, size int) (rows []*storedRow, upTo []byte, err error) {
	s, err := r.instance()
	if err != nil {
		return nil, nil, err
	}
	q := request{bounds: b}
	if q.Partitions, err = r.readable(s); err != nil {
		return nil, nil, err
	}
	if r.order.windowsOf(b) != nil {
		if partition, sure := r.locate(s, b.First); sure {
			q.Partitions = []int32{partition}
		}
	}
	// Keys are never spread quite evenly, and the shortest page decides.
	q.Rows, q.Bytes = min(size/len(q.Partitions)*3/2+8, largestPage), pageBytes/len(q.Partitions)
	pages, err := r.ask(ctx, s, q)
	if err != nil {
		return nil, nil, err
	}
	var upToRank []byte
	for _, p := range pages {
		for i := range p.Rows {
			if p.Rows[i].rank, err = r.order.rank(p.Rows[i].ID); err != nil {
				return nil, nil, err
			}
			rows = append(rows, &p.Rows[i])
		}
		if p.UpTo == nil {
			continue
		}
		if rank, err := r.order.rank(p.UpTo); err != nil {
			return nil, nil, err
		} else if upTo == nil || bytes.Compare(rank, upToRank) < 0 {
			upTo, upToRank = p.UpTo, rank
		}
	}
	rows = slices.DeleteFunc(rows, func(row *storedRow) bool { return upTo != nil && bytes.Compare(row.rank, upToRank) > 0 })
	slices.SortFunc(rows, func(a, b *storedRow) int {
		if order := bytes.Compare(a.rank, b.rank); order != 0 {
			return order
		}
		return r.prefer(s, a, b)
	})
	if r.spec.Place.Anywhere {
		return rows, upTo, nil
	}
	return slices.CompactFunc(rows, func(a, b *storedRow) bool { return bytes.Equal(a.ID, b.ID) }), upTo, nil
}

func (r *reader) explain(err error) error {
	err = fmt.Errorf("table %q: %w", r.spec.Name, err)
	if errors.Is(err, serde.ErrUnavailable) && !errors.Is(err, ErrRetry) {
		return queryable.Retry("%w", err)
	}
	return err
}

func (r *reader) untyped() *reader { return r }
