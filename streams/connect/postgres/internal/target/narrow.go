package target

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// narrow gives the sink's columns the types that they have in the latest record, where that changes no value.
func (t *Table) narrow(ctx context.Context, mode lockMode) error {
	tx, err := t.begin(ctx, mode)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	retypings, err := t.tooWide(ctx)
	if err != nil || len(retypings) == 0 {
		return err
	}
	if _, err := tx.Exec(ctx, "SET LOCAL statement_timeout = 0"); err != nil {
		return err
	}
	t.catalog.rehash = rehash{}
	var failures error
	for _, r := range retypings {
		rehash := t.catalog.rehash
		step, err := tx.Begin(ctx)
		if err != nil {
			return err
		}
		err = t.narrowColumn(ctx, mode, r)
		if errors.Is(err, errNotAlone) {
			return err
		}
		if err != nil {
			rollBack(ctx, step)
			t.catalog.rehash = rehash
		}
		if code := codeOf(err); !strings.HasPrefix(code, "22") && code != "42601" { // a value is not of the type
			failures = errors.Join(failures, err)
		}
	}
	if err := t.catalog.endRehash(ctx); err != nil {
		return err
	}
	return errors.Join(failures, tx.Commit(ctx))
}

func (t *Table) narrowColumn(ctx context.Context, mode lockMode, r retyping) error {
	var changes bool
	err := t.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE %s IS NOT NULL AND NOT (%s))", t.name, quote(r.Name), r.survives(r.to))).Scan(&changes)
	switch {
	case err != nil || changes:
		return err
	case mode != exclusive:
		return errNotAlone
	}
	return t.catalog.retype(ctx, r.column, r.to)
}

func (t *Table) tooWide(ctx context.Context) (found []retyping, err error) {
	s, err := t.progress.read(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.decoder.ReadAs(s.shared().reader); err != nil {
		return nil, err
	}
	last, _ := s.lastRecord()
	fields, fieldsErr := t.decoder.Fields(last)
	readers, readersErr := t.decoder.Fields(s.shared().reader)
	if err := errors.Join(fieldsErr, readersErr, t.catalog.refresh(ctx)); err != nil {
		return nil, err
	}
	for _, field := range fields {
		c, to := t.catalog.shape.columns[field.Name], declare(field.Type, false)
		for _, reader := range readers {
			if wider := declare(reader.Type, false); reader.Name == field.Name && promotes(to, wider) {
				to = wider
			}
		}
		// A key's column goes by the key's schema, whose types may be wider than the value's.
		if c.made() && !t.catalog.shape.inPrimaryKey(c.Name) && c.kind() != to && widen(c.kind(), to) == c.kind() {
			found = append(found, retyping{c, to})
		}
	}
	return found, nil
}
