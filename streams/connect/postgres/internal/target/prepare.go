package target

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// prepare makes the plans, under a lock that keeps the table as they
// find it. If anything has to change for them, it needs the exclusive lock.
func (w *write) prepare(ctx context.Context) error {
	stored := w.state.shared()
	w.shared, w.unfit, w.catalog.bound = stored, map[uint32]error{}, stored.target
	w.catalog.rehash = rehash{}
	if w.decoder.Reader() != w.shared.reader {
		if err := w.changeReader(); err != nil {
			return err
		}
	}
	if len(w.rows) == 0 && stored.target == 0 && len(stored.key) == 0 {
		return nil
	}
	lost, err := w.reshape(ctx)
	if err != nil {
		return err
	}
	if err := w.makePlans(ctx); err != nil {
		return err
	}
	if !w.shared.equal(stored) || lost || w.catalog.rehash.begun {
		if w.mode != exclusive {
			return errNotAlone
		}
		if err := w.share(ctx, lost); err != nil {
			return err
		}
	}
	w.scope, err = w.catalog.scope(ctx)
	if err != nil || w.scope.listing == listedForNow || w.shared.target == 0 || !w.state.askedToRefill() {
		return err
	}
	// A person has set refill, and no audit.
	if w.mode != exclusive {
		return errNotAlone
	}
	if err := w.catalog.requestRepair(ctx, "that was asked for"); err != nil {
		return err
	}
	if w.state, err = w.progress.read(ctx); err != nil {
		return err
	}
	w.scope, err = w.catalog.scope(ctx)
	return err
}

// share stores what all partitions share, and keeps the audits' account in line with it.
func (w *write) share(ctx context.Context, lost bool) error {
	k := &w.catalog
	before, err := k.scope(ctx)
	if err != nil {
		return err
	}
	// A column that was there before it was filled may have values.
	if slices.ContainsFunc(union(w.shared.key, w.shared.columns), func(name string) bool { return !before.covers(name) && w.found.has([]string{name}) }) {
		if err := k.beginRehash(ctx); err != nil {
			return err
		}
	}
	if err := w.progress.share(ctx, w.shared); err != nil {
		return err
	}
	switch {
	case w.shared.target == 0:
		return nil
	case lost:
		err = k.requestRepair(ctx, "it has lost a column")
	case !before.begun && !before.alone:
		err = w.listIfShared(ctx, before.cascaded)
	default:
		err = k.endRehash(ctx)
	}
	if err != nil {
		return err
	}
	w.state, err = w.progress.read(ctx)
	return err
}

// listIfShared comes before the first write to a user's table.
func (w *write) listIfShared(ctx context.Context, cascaded bool) error {
	filled, err := w.hasRows(ctx, "true")
	if err != nil || !filled && !cascaded {
		return err
	}
	return w.catalog.startList(ctx, listedForGood)
}

// changeReader decodes the records again, by the reader's schema that the progress names.
func (w *write) changeReader() error {
	err := w.decoder.ReadAs(w.shared.reader)
	if err != nil && !retry.Transient(err) && !errors.Is(err, serde.ErrMisconfigured) {
		w.shared.reader = 0 // the registry has deleted it, and the next schema takes its place
		err = w.decoder.ReadAs(0)
	}
	if err != nil {
		return fmt.Errorf("cannot get schema %d, by which table %s was written: %w", w.shared.reader, w.name, err)
	}
	return w.decode()
}

func (w *write) decode() error {
	w.rows, w.sources = make([]rows.Row, 0, len(w.Records)), make([]int, 0, len(w.Records))
	for i, r := range w.Records {
		if w.undecodable[i] != nil {
			continue
		}
		switch row, err := w.decoder.Decode(r.Key, r.Value); {
		case err == nil:
			w.rows, w.sources = append(w.rows, row), append(w.sources, i)
		case errors.Is(err, rows.ErrBadRecord):
			w.undecodable[i] = err
		default:
			return fmt.Errorf("cannot get the schema of topic %q partition %d offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
	}
	return nil
}

func (w *write) layouts() (layouts []*rows.Layout) {
	for i, row := range w.rows {
		if (i == 0 || row.Layout != w.rows[i-1].Layout) && !slices.Contains(layouts, row.Layout) {
			layouts = append(layouts, row.Layout)
		}
	}
	return layouts
}

func (w *write) plan(layout *rows.Layout) (*plan, error) {
	if cause := w.unfit[layout.Schema]; cause != nil {
		return &plan{unfit: cause}, nil //nolint:nilerr // the schema's fault is part of its plan
	}
	p, err := w.catalog.plan(layout)
	if err != nil || len(p.missing) == 0 || w.shared.target == 0 || !w.repairing() {
		return p, err
	}
	// A repair does not bring back the column of a dropped field.
	fields, err := w.decoder.Fields(w.shared.reader)
	p.missing = slices.DeleteFunc(p.missing, func(field rows.Column) bool { return !rows.Has(fields, field.Name) })
	return p, err
}

// reshape changes the table as the rows need. It reports whether the table has lost a column that the topic fills.
func (w *write) reshape(ctx context.Context) (lost bool, err error) {
	if w.mode != exclusive {
		if w.shared.target == 0 || w.KeysMove && !w.shared.keysMove {
			return false, errNotAlone
		}
		return false, w.successors(func(int) error { return errNotAlone })
	}
	if err := w.lockCatalog(ctx); err != nil {
		return false, err
	}
	if err := w.catalog.refresh(ctx); err != nil {
		return false, err
	}
	w.found = w.catalog.shape
	gone := w.forgetGone()
	if err := w.successors(func(record int) error { return w.adopt(ctx, record) }); err != nil {
		return false, err
	}
	if err := w.decode(); err != nil {
		return false, err
	}
	for _, layout := range w.layouts() {
		p, err := w.plan(layout)
		if err == nil {
			err = w.catalog.evolve(ctx, layout, p)
		}
		if err != nil {
			return false, err
		}
	}
	if w.KeysMove && !w.shared.keysMove {
		if err := w.startOrdering(ctx); err != nil {
			return false, err
		}
	}
	fields, err := w.decoder.Fields(w.shared.reader)
	return slices.ContainsFunc(gone, func(name string) bool { return rows.Has(fields, name) }), err
}

// forgetGone takes the columns that the table no longer has from those that the app has filled, and returns them.
func (w *write) forgetGone() (gone []string) {
	w.shared.columns = slices.DeleteFunc(slices.Clone(w.shared.columns), func(name string) bool {
		_, exists := w.catalog.shape.columns[name]
		if !exists {
			gone = append(gone, name)
		}
		return !exists
	})
	return gone
}

// filled returns the columns outside the key that each record sets, or resets.
func (w *write) filled() []string {
	return slices.DeleteFunc(slices.Clone(w.shared.columns), func(name string) bool { return w.catalog.shape.columns[name].Generated })
}

func (w *write) makePlans(ctx context.Context) error {
	if w.shared.target != 0 || w.catalog.shape.oid != 0 {
		// A deferred constraint would fail the commit, with no row to blame.
		_, err := w.conn.Exec(ctx, fmt.Sprintf("LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE; SET CONSTRAINTS ALL IMMEDIATE", w.name))
		if err != nil {
			return w.cannotWrite(err)
		}
		if err := w.catalog.refresh(ctx); err != nil {
			return err
		}
	}
	w.plans, w.inOrder = map[*rows.Layout]*plan{}, false
	w.forgetGone()
	if len(w.shared.key) > 0 && w.shared.target == 0 { // a copy has taken the table's place
		w.shared.target = w.catalog.shape.oid
	}
	var key []string
	for _, layout := range w.layouts() {
		p, err := w.plan(layout)
		switch {
		case err != nil:
			return err
		case p.needsChanges() && w.mode != exclusive:
			return errNotAlone
		case p.needsChanges():
			return fmt.Errorf("%w: someone else has altered table %s", ErrChanged, w.name)
		}
		w.plans[layout] = p
		if p.unfit != nil {
			continue
		}
		w.shared.target, w.shared.columns = w.catalog.shape.oid, union(w.shared.columns, columnsOf(p.rest))
		w.inOrder = w.inOrder || key != nil && !slices.Equal(key, columnsOf(p.key)) ||
			slices.ContainsFunc(p.key, func(b binding) bool { return !b.exactAsKey(b.from) })
		key = columnsOf(p.key)
		if w.catalog.shape.key(w.shared.key) == nil {
			w.shared.key = key
		}
	}
	return nil
}
