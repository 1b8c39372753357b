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

// A columnChoice is the names of a table's columns that the options have.
type columnChoice struct{ included, excluded, asText []string }

// choiceFor also excludes every name that an excluded column has had, since a migration may give that to a copy of it.
func (o *SourceOptions) choiceFor(table string, s *shape) columnChoice {
	ch := columnChoice{o.columnsOf(table, o.Include), o.columnsOf(table, o.Exclude), o.columnsOf(table, o.AsText)}
	for others := s.allNames(); ; {
		i := slices.IndexFunc(others, func(names []string) bool { return overlap(names, ch.excluded) })
		if i < 0 {
			return ch
		}
		ch.excluded = append(ch.excluded, others[i]...)
		others = slices.Delete(others, i, i+1)
	}
}

func (ch columnChoice) leavesOut(c column) bool {
	return c.isIn(ch.excluded) || len(ch.included) > 0 && !c.isIn(ch.included)
}

// allows reports whether changes may still be delivered under an earlier shape, as the options are now.
func (ch columnChoice) allows(was, now *shape) bool {
	return !slices.ContainsFunc(was.Columns, func(old column) bool {
		if c := now.numbered(old.Number); c != nil {
			return c.Excluded != old.Excluded || c.AsText != old.AsText
		}
		return !old.Excluded && ch.leavesOut(old)
	})
}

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
	chosen := o.choiceFor(table, s)
	err = cmp.Or(
		s.checkNames("Include (--include)", table, chosen.included, r),
		s.checkNames("Exclude (--exclude)", table, chosen.excluded, r),
		s.checkNames("AsText (--as-text)", table, chosen.asText, r))
	if err != nil {
		return nil, err
	}
	for i := range s.Columns {
		c := &s.Columns[i]
		inKey := slices.Contains(attributeNames(r.key), c.Name)
		if inKey && c.isIn(chosen.excluded) {
			return nil, misnamedError(fmt.Sprintf("column %q is in its key, which every record needs; take it out of Exclude (--exclude)", c.Name))
		}
		c.Excluded, c.AsText = !inKey && chosen.leavesOut(*c), c.isIn(chosen.asText)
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
	if was != nil {
		s.revise(was)
	}
	return s, nil
}

// checkNames refuses a name that no column is known to have had. Past a misspelled one, a secret would reach Kafka.
func (s *shape) checkNames(option, table string, names []string, r *relation) error {
	for _, name := range names {
		if !slices.Contains(slices.Concat(s.allNames()...), name) && !slices.Contains(r.generated, name) {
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
