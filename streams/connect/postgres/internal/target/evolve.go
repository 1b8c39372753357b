package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// madeAs, and then a type, is the comment on a column whose type is the sink's to change. It
// goes with the column through a rename or a dump, and lapses if someone else changes the type.
const madeAs = "weir: follows its field; made as "

func (c column) made() bool { return c.Comment == madeAs+c.Declared }

// evolve gives the table the columns and the types that a plan asks for.
func (k *catalog) evolve(ctx context.Context, layout *rows.Layout, p *plan) error {
	for _, r := range p.narrow {
		if err := k.retype(ctx, r.column, r.to); err != nil {
			return err
		}
	}
	switch {
	case len(p.missing) == 0:
		return nil
	case k.shape.oid == 0:
		return k.create(ctx, layout)
	}
	return k.addColumns(ctx, p.missing, nil)
}

// create leaves every column outside the key nullable, since a later schema may drop it.
func (k *catalog) create(ctx context.Context, layout *rows.Layout) error {
	var list strings.Builder
	for i, field := range layout.Columns {
		fmt.Fprintf(&list, "%s %s, ", quote(field.Name), declare(field.Type, i < layout.Keys))
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%sPRIMARY KEY (%s))", k.name, &list, quoteEach(namesOf(layout.Columns[:layout.Keys])))
	statement += fmt.Sprintf("; COMMENT ON TABLE %s IS %s", k.name, literal(madeAlone))
	if _, err := k.conn.Exec(ctx, statement); err != nil {
		return k.cannotCreate(k.name, err)
	}
	k.log.Info("creating the table", "table", k.name.String(), "columns", namesOf(layout.Columns))
	return k.markMade(ctx, namesOf(layout.Columns)...)
}

// createBeside creates a table for the sinks' own use, if it is missing.
func (c *connection) createBeside(ctx context.Context, name Name, columns string) error {
	if err := c.lockCatalog(ctx); err != nil {
		return err
	}
	var exists bool
	err := c.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = $2)", name.schema, name.table).Scan(&exists)
	if err != nil || exists {
		return err
	}
	if _, err := c.conn.Exec(ctx, fmt.Sprint("CREATE TABLE ", name, columns)); err != nil {
		return c.cannotCreate(name, err)
	}
	return nil
}

// addColumns gives the rows that are there a literal, for each field that has one. That rewrites nothing.
func (k *catalog) addColumns(ctx context.Context, fields []rows.Column, literals map[string]string) error {
	if len(literals) > 0 {
		if err := k.beginRehash(ctx); err != nil {
			return err
		}
	}
	var additions, afterwards []string
	for _, field := range fields {
		addition := fmt.Sprintf("ADD COLUMN %s %s", quote(field.Name), declare(field.Type, false))
		if literal := literals[field.Name]; literal != "" {
			addition += " DEFAULT " + literal
			afterwards = append(afterwards, fmt.Sprintf("; ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", k.name, quote(field.Name)))
		}
		additions = append(additions, addition)
	}
	statement := fmt.Sprintf("ALTER TABLE %s %s%s", k.name, strings.Join(additions, ", "), strings.Join(afterwards, ""))
	if err := k.alter(ctx, "the topic has new fields", statement); err != nil {
		return err
	}
	k.log.Info("adding columns", "table", k.name.String(), "columns", namesOf(fields))
	return k.markMade(ctx, namesOf(fields)...)
}

func (k *catalog) retype(ctx context.Context, c column, to string) error {
	if err := k.beginRehash(ctx); err != nil {
		return err
	}
	if err := k.alter(ctx, fmt.Sprintf("field %q has a new type", c.Name), c.retyping(k.name, to)); err != nil {
		return err
	}
	k.log.Info("changing a column's type", "table", k.name.String(), "column", c.Name, "from", c.Declared, "to", to)
	return k.markMade(ctx, c.Name)
}

func (k *catalog) rename(ctx context.Context, from, to string) error {
	if err := k.beginRehash(ctx); err != nil {
		return err
	}
	statement := fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", k.name, quote(from), quote(to))
	if err := k.alter(ctx, fmt.Sprintf("field %q is now named %q", from, to), statement); err != nil {
		return err
	}
	k.log.Info("renaming a column", "table", k.name.String(), "from", from, "to", to)
	return k.refresh(ctx)
}

// merge does for a rename if the new name is taken, as by the column of a dropped field.
func (k *catalog) merge(ctx context.Context, from, to column, inKey bool) error {
	if err := k.beginRehash(ctx); err != nil {
		return err
	}
	if inKey {
		drop := fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", k.name, quote(to.Name))
		why := fmt.Sprintf("field %q of a key is now named %q, as another column is", from.Name, to.Name)
		if !to.made() {
			return fmt.Errorf("%s. Rename that one, or run:\n  %s", why, drop)
		}
		if err := k.alter(ctx, why, drop); err != nil {
			return err
		}
		return k.rename(ctx, from.Name, to.Name)
	}
	var held bool
	err := k.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE %s IS NOT NULL)", k.name, quote(from.Name))).Scan(&held)
	if err != nil || !held {
		return err
	}
	value := quote(from.Name)
	if from.Declared != to.Declared {
		wider := widen(to.kind(), from.kind())
		switch value = from.as(wider); {
		case wider == to.kind() && !to.Array:
		case !to.made():
			return fmt.Errorf("field %q is now named %q, whose column cannot hold its values. Run:\n  %s", from.Name, to.Name, to.retyping(k.name, wider))
		default:
			if err := k.retype(ctx, to, wider); err != nil {
				return err
			}
		}
	}
	k.log.Info("moving a renamed field's values", "table", k.name.String(), "from", from.Name, "to", to.Name)
	_, err = k.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET %[2]s = coalesce(%[2]s, %s), %[4]s = DEFAULT WHERE %[4]s IS NOT NULL", k.name, quote(to.Name), value, quote(from.Name)))
	return k.cannotWrite(err)
}

// alter does not wait long, since every reader of the table queues behind it.
func (k *catalog) alter(ctx context.Context, why, statement string) error {
	if _, err := k.conn.Exec(ctx, "SET LOCAL lock_timeout = '2s'; SET LOCAL statement_timeout = 0; "+statement+"; "+k.settings); err != nil {
		return k.cannotAlter(why, statement, err)
	}
	return nil
}

// markMade also reads the table's shape again.
func (k *catalog) markMade(ctx context.Context, names ...string) error {
	if err := k.refresh(ctx); err != nil {
		return err
	}
	var statements strings.Builder
	for _, name := range names {
		c := k.shape.columns[name]
		c.Comment = madeAs + c.Declared
		k.shape.columns[name] = c
		fmt.Fprintf(&statements, "COMMENT ON COLUMN %s.%s IS %s;", k.name, quote(name), literal(c.Comment))
	}
	_, err := k.conn.Exec(ctx, statements.String())
	return err
}
