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
func (k *catalog) evolve(ctx context.Context, layouts []*rows.Layout) error {
	locked := false
	for _, layout := range layouts {
		p, err := k.plan(layout)
		if err == nil && len(p.missing) > 0 && !locked {
			if err := k.lockCatalog(ctx); err != nil {
				return err
			}
			if err := k.refresh(ctx); err != nil {
				return err
			}
			locked = true
			p, err = k.plan(layout)
		}
		if err != nil {
			return err
		}
		if len(p.missing) == 0 {
			continue
		}
		if k.shape.oid == 0 {
			err = k.create(ctx, layout)
		} else {
			err = k.addColumns(ctx, p.missing)
		}
		if err != nil {
			return err
		}
		if err := k.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// refresh reads the table's shape, and requires that it is still the table that was written to.
func (k *catalog) refresh(ctx context.Context) (err error) {
	k.shape, err = k.describe(ctx)
	if err == nil && k.bound != 0 && k.shape.oid != k.bound {
		return k.replaced()
	}
	return err
}

// create leaves every column outside the key nullable, since a later schema may drop it.
func (k *catalog) create(ctx context.Context, layout *rows.Layout) error {
	var list strings.Builder
	for i, field := range layout.Columns {
		fmt.Fprintf(&list, "%s %s, ", quote(field.Name), declare(field.Type, i < layout.Keys))
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%sPRIMARY KEY (%s))", k.name, &list, quoteEach(namesOf(layout.Columns[:layout.Keys])))
	if _, err := k.conn.Exec(ctx, statement); err != nil {
		return k.cannotCreate(k.name, err)
	}
	k.log.Info("creating the table", "table", k.name.String(), "columns", namesOf(layout.Columns))
	return nil
}

func (k *catalog) addColumns(ctx context.Context, fields []rows.Column) error {
	additions := make([]string, len(fields))
	for i, field := range fields {
		additions[i] = fmt.Sprintf("ADD COLUMN %s %s", quote(field.Name), declare(field.Type, false))
	}
	statement := fmt.Sprintf("ALTER TABLE %s %s", k.name, strings.Join(additions, ", "))
	// Every reader of the table queues behind a waiting ALTER, so it does not wait long.
	if _, err := k.conn.Exec(ctx, "SET LOCAL lock_timeout = '2s'; "+statement+"; SET LOCAL lock_timeout TO DEFAULT"); err != nil {
		return k.cannotAlter(statement, err)
	}
	k.log.Info("adding columns", "table", k.name.String(), "columns", namesOf(fields))
	return nil
}
