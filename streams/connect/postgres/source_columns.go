package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// A misnamedError is about a name in the options that the database does not have.
type misnamedError string

func (e misnamedError) Error() string { return string(e) }

// columnsOf returns the columns of a table among some that are written "table.column".
func (o *SourceOptions) columnsOf(table string, entries []string) (columns []string) {
	for _, entry := range entries {
		name, ours := strings.CutPrefix(entry, table+".")
		others := slices.ContainsFunc(o.Tables, func(other string) bool { return len(other) > len(table) && strings.HasPrefix(entry, other+".") })
		if ours && !others {
			columns = append(columns, name)
		}
	}
	return columns
}

// findShape is readShape with the columns' history, and with what the options say of them. was may be nil.
func (o *SourceOptions) findShape(ctx context.Context, db *database, table string, r *relation, was *shape) (*shape, error) {
	s, err := readShape(ctx, db, r)
	if err == nil && was != nil {
		s.inherit(was)
		err = s.findEmpty(ctx, db, was)
	}
	if err != nil {
		return nil, err
	}
	included, excluded, asText := o.columnsOf(table, o.Include), o.columnsOf(table, o.Exclude), o.columnsOf(table, o.AsText)
	err = cmp.Or(s.checkNames("Include (--include)", table, included, r), s.checkNames("Exclude (--exclude)", table, excluded, r), s.checkNames("AsText (--as-text)", table, asText, r))
	if err != nil {
		return nil, err
	}
	for i := range s.Columns {
		c := &s.Columns[i]
		inKey := slices.Contains(attributeNames(r.key), c.Name)
		if inKey && c.isIn(excluded) {
			return nil, misnamedError(fmt.Sprintf("column %q is in its key, which every record needs; take it out of Exclude (--exclude)", c.Name))
		}
		c.Excluded, c.AsText = c.isIn(excluded) || len(included) > 0 && !inKey && !c.isIn(included), c.isIn(asText)
		if c.Excluded {
			continue
		}
		kind, err := db.findType(ctx, c.Type, c.Modifier)
		if err != nil {
			return nil, err
		}
		c.Form, err = pgavro.Column{Name: c.Name, Type: kind, AsText: c.AsText}.Form()
		if err != nil {
			return nil, adviseAsText(table, err)
		}
	}
	return s, nil
}

// checkNames refuses a name that no column is known to have had. Past a misspelled one, a secret would reach Kafka.
func (s *shape) checkNames(option, table string, names []string, r *relation) error {
	for _, name := range names {
		known := slices.Contains(s.Gone, name) || slices.Contains(r.generated, name) ||
			slices.ContainsFunc(s.Columns, func(c column) bool { return c.isIn([]string{name}) })
		if !known {
			return misnamedError(fmt.Sprintf("%s has %q, but it has no such column; %s", option, table+"."+name, suggest.Fix(name, attributeNames(r.attributes))))
		}
	}
	return nil
}

func adviseAsText(table string, err error) error {
	if bad, ok := errors.AsType[*pgavro.ColumnError](err); ok {
		return fmt.Errorf("%w; to deliver it as a string, add %q to AsText (--as-text)", err, table+"."+bad.Column)
	}
	return err
}
