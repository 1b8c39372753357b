package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A sighting is a schema's last record in a batch.
type sighting struct {
	record int
	time   int64
}

// successors calls take for each schema of the batch that should become the reader's, oldest first.
func (w *write) successors(take func(record int) error) error {
	last := map[uint32]sighting{}
	for i := len(w.rows) - 1; i >= 0; i-- {
		row := &w.rows[i]
		if i+1 < len(w.rows) && row.Layout == w.rows[i+1].Layout && w.record(i).Partition == w.record(i+1).Partition {
			continue
		}
		s := sighting{w.sources[i], w.record(i).Timestamp.UnixMilli()}
		if seen, ok := last[row.Schema]; row.Schema != 0 && row.Keys > 0 && (!ok || s.time > seen.time) {
			last[row.Schema] = s
		}
	}
	_, latest := w.state.lastRecord()
	for _, id := range slices.SortedFunc(maps.Keys(last), func(a, b uint32) int {
		return cmp.Or(cmp.Compare(last[a].time, last[b].time), cmp.Compare(last[a].record, last[b].record))
	}) {
		supersedes, err := w.decoder.Supersedes(id, last[id].time >= latest)
		if err == nil && supersedes {
			err = take(last[id].record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// adopt makes a record's schema the reader's, and brings the rows that the table has into line
// with its aliases and defaults. A schema that the table cannot take changes nothing.
func (w *write) adopt(ctx context.Context, record int) error {
	before, err := w.decoder.Fields(w.shared.reader)
	if err != nil {
		return err
	}
	r := w.Records[record]
	row, err := w.decoder.DecodeAsReader(r.Key, r.Value)
	if err != nil {
		return err
	}
	if err := w.spareOthersColumns(ctx, row.Layout); err != nil {
		return err
	}
	if _, err := w.conn.Exec(ctx, "SAVEPOINT adopt"); err != nil {
		return err
	}
	columns, rehash := w.shared.columns, w.catalog.rehash
	if err := w.renameColumns(ctx, row.Layout, before); err != nil {
		return err
	}
	p, err := w.catalog.plan(row.Layout)
	if err != nil {
		return err
	}
	if p.unfit != nil {
		w.unfit[row.Schema], w.shared.columns, w.catalog.rehash = p.unfit, columns, rehash
		if _, err := w.conn.Exec(ctx, "ROLLBACK TO adopt"); err != nil {
			return err
		}
		return cmp.Or(w.catalog.refresh(ctx), w.decoder.ReadAs(w.shared.reader))
	}
	w.shared.reader = row.Schema
	if w.shared.target == 0 { // any rows are not the topic's
		return nil
	}
	return w.fillDefaults(ctx, row.Layout, p, before)
}

// spareOthersColumns refuses a new field whose name is that of a column which the user fills.
// The fields that the sink begins with are those that the table was brought for.
func (w *write) spareOthersColumns(ctx context.Context, layout *rows.Layout) error {
	if w.shared.target == 0 {
		return nil
	}
	s, err := w.catalog.scope(ctx)
	if err != nil {
		return err
	}
	for _, field := range layout.Columns[layout.Keys:] {
		c, exists := w.catalog.shape.columns[field.Name]
		renamedByHand := slices.ContainsFunc(field.Aliases, func(name string) bool {
			return slices.Contains(w.state.shared().columns, name) && !w.catalog.shape.has([]string{name})
		})
		if !exists || c.made() || c.Generated || s.covers(c.Name) || renamedByHand {
			continue
		}
		if field.Default != nil && !field.Default.Null && c.Default == "NULL" { // as after the statement that the sink gives to add the column
			text, err := (&binding{column: c, digits: c.digits()}).appendValue(nil, field.Type, field.Default, false)
			if err == nil {
				c.Default = literal(string(text))
			}
		}
		used, err := w.catalog.hasValues(ctx, c)
		if err != nil {
			return err
		} else if used {
			return fmt.Errorf("the topic has a new field %q, which would overwrite your values in that column of table %s. To keep them, run:\n  ALTER TABLE %[2]s RENAME %s TO %s\n"+
				"To give the column to the topic instead:\n  COMMENT ON COLUMN %[2]s.%[3]s IS %[5]s", c.Name, w.name, quote(c.Name), quote(c.Name+"_own"), literal(madeAs+c.Declared))
		}
	}
	return nil
}

// hasValues does not count a constant default.
func (k *catalog) hasValues(ctx context.Context, c column) (bool, error) {
	condition := quote(c.Name) + " IS NOT NULL"
	if strings.HasPrefix(c.Default, "E'") || !strings.Contains(c.Default, "(") {
		condition += fmt.Sprintf(" AND %s::text IS DISTINCT FROM (%s)::%s::text", quote(c.Name), c.Default, c.Declared)
	}
	return k.hasRows(ctx, condition)
}

// renameColumns leaves a column of the user's that happens to have a field's former name.
func (w *write) renameColumns(ctx context.Context, layout *rows.Layout, before []rows.Column) error {
	for i, field := range layout.Columns {
		former := slices.Clone(field.Aliases)
		for _, old := range before {
			if field.Renames(old) {
				former = union(former, []string{old.Name})
			}
		}
		for _, name := range former {
			from, exists := w.catalog.shape.columns[name]
			if !exists || rows.Has(layout.Columns, name) || checkColumnName(field.Name) != nil {
				continue
			}
			var err error
			ours := i < layout.Keys || from.made() || slices.Contains(w.shared.columns, name)
			if !ours && rows.Has(before, name) { // the field has only just come
				var used bool
				used, err = w.catalog.hasValues(ctx, from)
				ours = !used
			}
			switch to, taken := w.catalog.shape.columns[field.Name]; {
			case err != nil || !ours:
			case !taken:
				err = w.catalog.rename(ctx, name, field.Name)
				w.shared.columns = slices.DeleteFunc(slices.Clone(w.shared.columns), func(filled string) bool { return filled == name })
			case i < layout.Keys && w.catalog.shape.key(namesOf(layout.Columns[:layout.Keys])) == nil, slices.Contains(w.shared.columns, name):
				err = w.catalog.merge(ctx, from, to, i < layout.Keys)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// fillDefaults gives each new field's default to the rows that were written without the field.
func (w *write) fillDefaults(ctx context.Context, layout *rows.Layout, p *plan, before []rows.Column) error {
	if err := w.catalog.evolve(ctx, layout, &plan{narrow: p.narrow}); err != nil {
		return err
	}
	literals := map[string]string{}
	for _, field := range layout.Columns[layout.Keys:] {
		if field.Default == nil || field.Default.Null || rows.Has(before, field.Name) || slices.ContainsFunc(before, field.Renames) {
			continue
		}
		c, exists := w.catalog.shape.columns[field.Name]
		if !exists {
			c.Base = declare(field.Type, false)
		}
		text, err := (&binding{column: c, digits: c.digits()}).appendValue(nil, field.Type, field.Default, false)
		switch {
		case err != nil:
			return fmt.Errorf("the default of field %q does not fit: %w", field.Name, err)
		case !exists:
			literals[field.Name] = literal(string(text))
		case c.Generated, field.Type.Nullable && slices.Contains(w.shared.columns, c.Name): // a null may be a record's own
		default:
			if err := w.catalog.beginRehash(ctx); err != nil {
				return err
			}
			_, err := w.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", w.name, quote(c.Name), literal(string(text))))
			if err != nil {
				return w.cannotWrite(err)
			}
		}
	}
	if len(p.missing) == 0 {
		return nil
	}
	return w.catalog.addColumns(ctx, p.missing, literals)
}
