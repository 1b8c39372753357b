package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// evolve creates the table and the columns that some layouts lack. It comes before the
// transaction's own lock on the table, since two instances that each held that and asked
// for a stronger one would deadlock.
func (t *Table) evolve(ctx context.Context, layouts []*rows.Layout) error {
	locked := false
	for _, layout := range layouts {
		p, err := t.plan(layout)
		if err == nil && len(p.missing) > 0 && !locked {
			if err := t.lockCatalog(ctx); err != nil {
				return err
			}
			if err := t.refresh(ctx); err != nil {
				return err
			}
			locked = true
			p, err = t.plan(layout)
		}
		if err != nil {
			return err
		}
		if len(p.missing) == 0 {
			continue
		}
		if t.shape.oid == 0 {
			err = t.create(ctx, layout)
		} else {
			err = t.addColumns(ctx, p.missing)
		}
		if err != nil {
			return err
		}
		if err := t.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// refresh reads the table's shape, and requires that it is still the table that was written to.
func (t *Table) refresh(ctx context.Context) (err error) {
	t.shape, err = t.describe(ctx)
	if err == nil && t.bound != 0 && t.shape.oid != t.bound {
		return t.replaced()
	}
	return err
}

// create leaves every column outside the key nullable, since a later schema may drop it.
func (t *Table) create(ctx context.Context, layout *rows.Layout) error {
	var list strings.Builder
	for i, field := range layout.Columns {
		fmt.Fprintf(&list, "%s %s, ", quote(field.Name), declare(field.Type, i < layout.Keys))
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%sPRIMARY KEY (%s))", t.name, &list, quoteEach(namesOf(layout.Columns[:layout.Keys])))
	if _, err := t.conn.Exec(ctx, statement); err != nil {
		return t.cannotCreate(t.name, err)
	}
	t.log.Info("creating the table", "table", t.name.String(), "columns", namesOf(layout.Columns))
	return nil
}

func (t *Table) addColumns(ctx context.Context, fields []rows.Column) error {
	additions := make([]string, len(fields))
	for i, field := range fields {
		additions[i] = fmt.Sprintf("ADD COLUMN %s %s", quote(field.Name), declare(field.Type, false))
	}
	statement := fmt.Sprintf("ALTER TABLE %s %s", t.name, strings.Join(additions, ", "))
	// Every reader of the table queues behind a waiting ALTER, so it does not wait long.
	if _, err := t.conn.Exec(ctx, "SET LOCAL lock_timeout = '2s'; "+statement+"; SET LOCAL lock_timeout TO DEFAULT"); err != nil {
		return t.cannotAlter(statement, err)
	}
	t.log.Info("adding columns", "table", t.name.String(), "columns", namesOf(fields))
	return nil
}
