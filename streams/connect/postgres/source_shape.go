package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// A shape is what the catalog says of how a table's rows read. A statement that changes rows
// and logs none of them changes the shape, so comparing two finds all such statements, also
// those that ran while the source was stopped. It never changes once it is made.
type shape struct {
	Relation uint32   `json:"relation"`
	Columns  []column `json:"columns"` // those that replication sends

	// Revision counts the changes to the columns that are delivered.
	Revision int `json:"revision,omitempty"`

	// Width and Dropped give away a column that has come and gone.
	Width   int16 `json:"width"`
	Dropped int   `json:"dropped,omitempty"`

	// Gone has the names that each dropped column has had.
	Gone [][]string `json:"gone,omitempty"`

	// Storage has the file of the table and of each partition, and the transaction that attached it.
	Storage map[uint32]string `json:"storage"`

	// Types is a digest of the labels and the attributes of the columns' enums and composite types.
	Types string `json:"types,omitempty"`

	// EmptyAt has the partitions that were empty when they were first seen, and where the log was then.
	EmptyAt map[uint32]pglogrepl.LSN `json:"emptyAt,omitempty"`
}

// A column keeps its number through a rename.
type column struct {
	Number   int16    `json:"number"`
	Name     string   `json:"name"`
	Former   []string `json:"former,omitempty"` // names
	Type     uint32   `json:"type"`
	Modifier int32    `json:"modifier"`
	Collate  string   `json:"collate,omitempty"`

	// Excluded and AsText are what the options say of it, under any name that it has had.
	Excluded bool `json:"excluded,omitempty"`
	AsText   bool `json:"asText,omitempty"`

	// Form is its type in Avro, unless it is excluded.
	Form string `json:"form,omitempty"`

	filled bool // as in its attribute
}

func (c column) names() []string { return append(slices.Clip(c.Former), c.Name) }

// isIn reports whether it has, or has had, one of some names.
func (c column) isIn(names []string) bool { return overlap(c.names(), names) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// allNames returns those of each column that the table has or has had.
func (s *shape) allNames() [][]string {
	all := slices.Clone(s.Gone)
	for _, c := range s.Columns {
		all = append(all, c.names())
	}
	return all
}

// readShape returns the shape of a table, without what the options say of it.
func readShape(ctx context.Context, db querier, r *relation) (*shape, error) {
	s := &shape{Relation: r.oid, Width: r.width, Dropped: r.dropped, Storage: map[uint32]string{}}
	for _, a := range r.attributes {
		s.Columns = append(s.Columns, column{Number: a.Number, Name: a.Name, Type: a.Type, Modifier: a.Modifier, Collate: a.Collate, filled: a.Filled})
	}
	var member uint32
	var storage string
	rows, _ := db.Query(ctx, withTree+`SELECT member, relfilenode || '/' || attached FROM tree JOIN pg_class ON oid = member`, r.oid) // ForEachRow returns the error
	_, err := pgx.ForEachRow(rows, []any{&member, &storage}, func() error {
		s.Storage[member] = storage
		return nil
	})
	if err != nil {
		return nil, classify(err)
	}
	// A row's xmin also tells of a label that was renamed and renamed back. Multiranges came with version 14.
	err = db.QueryRow(ctx, `
		WITH RECURSIVE used(type) AS (
			SELECT atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0
			UNION SELECT part FROM used JOIN pg_type t ON t.oid = type, LATERAL (
				VALUES (typbasetype), (typelem)
				UNION ALL SELECT rngsubtype FROM pg_range r WHERE typtype IN ('r', 'm') AND (rngtypid = type OR to_jsonb(r)->>'rngmultitypid' = type::text)
				UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) parts(part))
		SELECT coalesce(encode(sha256(convert_to(string_agg(fact, ',' ORDER BY fact COLLATE "C"), 'UTF8')), 'base64'), '') FROM (
			SELECT e.oid || ':' || e.xmin::text FROM used JOIN pg_enum e ON enumtypid = type
			UNION ALL SELECT concat_ws(':', attrelid, attnum, atttypid) FROM used JOIN pg_type t ON t.oid = type JOIN pg_attribute ON attrelid = typrelid AND attnum > 0
		) facts(fact)`, r.oid).Scan(&s.Types)
	return s, classify(err)
}

// findEmpty looks at the partitions that an earlier shape lacks. Most are made ahead of their rows, and need no reload.
func (s *shape) findEmpty(ctx context.Context, db *database, was *shape) error {
	s.EmptyAt = map[uint32]pglogrepl.LSN{}
	for oid := range s.Storage {
		if lsn, found := was.EmptyAt[oid]; found {
			s.EmptyAt[oid] = lsn
		}
		if was.Storage[oid] != "" || was.Relation != s.Relation {
			continue
		}
		answer, err := db.queryRow(ctx, fmt.Sprintf("SELECT CASE WHEN pg_relation_size(%d) = 0 THEN pg_current_wal_insert_lsn() END", oid), nil, nil)
		if err == nil && answer[0] != nil {
			s.EmptyAt[oid], err = pglogrepl.ParseLSN(string(answer[0]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasKept reports whether a change was to a partition that has kept its rows ever since. The
// catalog does not show one that has come, been written, and gone or been truncated.
func (s *shape) hasKept(c change) bool {
	return c.leaf == 0 || s.Storage[c.leaf] != "" && c.LSN >= s.EmptyAt[c.leaf]
}

// inherit gives the columns their former names. In a table that has replaced another, they go by their names.
func (s *shape) inherit(was *shape) {
	for i := range s.Columns {
		c := &s.Columns[i]
		at := slices.IndexFunc(was.Columns, func(old column) bool {
			return s.Relation == was.Relation && old.Number == c.Number || s.Relation != was.Relation && old.Name == c.Name
		})
		if at >= 0 {
			c.Former = slices.DeleteFunc(slices.Clone(was.Columns[at].names()), func(name string) bool { return name == c.Name })
		}
	}
	if s.Relation != was.Relation {
		return
	}
	s.Gone = slices.Clone(was.Gone)
	for _, old := range was.Columns {
		if s.numbered(old.Number) == nil {
			s.Gone = append(s.Gone, old.names())
		}
	}
}

func (s *shape) numbered(number int16) *column {
	i := slices.IndexFunc(s.Columns, func(c column) bool { return c.Number == number })
	if i < 0 {
		return nil
	}
	return &s.Columns[i]
}

// aliases returns the former names of the column at an index that no other has taken since.
func (s *shape) aliases(i int) []string {
	return slices.DeleteFunc(slices.Clone(s.Columns[i].Former), func(name string) bool {
		return slices.Contains(slices.Concat(s.Gone...), name) ||
			slices.ContainsFunc(s.Columns, func(c column) bool { return c.Name == name }) ||
			slices.ContainsFunc(s.Columns[i+1:], func(c column) bool { return slices.Contains(c.Former, name) })
	})
}

// index finds a column by its name or an alias, or returns -1.
func (s *shape) index(name string) int {
	for i, c := range s.Columns {
		if c.Name == name || slices.Contains(c.Former, name) && slices.Contains(s.aliases(i), name) {
			return i
		}
	}
	return -1
}

// revise numbers a shape whose columns have their forms, given the one before.
func (s *shape) revise(was *shape) {
	delivered := func(s *shape) []column {
		return slices.DeleteFunc(slices.Clone(s.Columns), func(c column) bool { return c.Excluded })
	}
	s.Revision = was.Revision
	if !slices.EqualFunc(delivered(s), delivered(was), func(a, b column) bool { return a.Name == b.Name && a.Form == b.Form }) {
		s.Revision++
	}
}

// sameCatalog reports whether two shapes were read from the same state of a table.
func (s *shape) sameCatalog(other *shape) bool {
	return s.Relation == other.Relation && s.Width == other.Width && s.Dropped == other.Dropped && s.Types == other.Types && maps.Equal(s.Storage, other.Storage) &&
		slices.EqualFunc(s.Columns, other.Columns, func(a, b column) bool {
			return a.Number == b.Number && a.Name == b.Name && a.Type == b.Type && a.Modifier == b.Modifier && a.Collate == b.Collate
		})
}

// unchangedFrom is sameCatalog for a shape that has been revised.
func (s *shape) unchangedFrom(was *shape) bool {
	return s.sameCatalog(was) && s.Revision == was.Revision
}

// reloadReason says why records that were written under an earlier shape may no longer equal their rows, or returns "".
func (s *shape) reloadReason(was *shape) string {
	if was == nil {
		return "an earlier release has copied it, which could not notice the statements that log no rows"
	}
	for _, c := range s.Columns {
		if why := c.changeFrom(was); why != "" {
			return fmt.Sprintf("column %q %s", c.Name, why)
		}
	}
	switch {
	case s.Dropped != was.Dropped:
		return "a column was dropped"
	case s.Types != was.Types:
		return "an enum or a composite type of its columns has changed"
	case s.Storage[s.Relation] != was.Storage[s.Relation]:
		return "it was truncated or rewritten"
	}
	for oid, storage := range was.Storage {
		if s.Storage[oid] != storage {
			return "a partition was dropped, detached, truncated or rewritten"
		}
	}
	for oid := range s.Storage {
		if was.Storage[oid] == "" && s.EmptyAt[oid] == 0 {
			return newPartition
		}
	}
	return ""
}

const newPartition = "it has a new partition, which may have come with rows"

func (c column) changeFrom(was *shape) string {
	old := was.numbered(c.Number)
	switch {
	case old != nil && old.Excluded != c.Excluded:
		return "has joined or left the excluded columns"
	case c.Excluded:
		return ""
	case old == nil && (c.filled || c.Number <= was.Width):
		return "was added with values"
	case old == nil:
		return ""
	case old.Name != c.Name:
		return fmt.Sprintf("was renamed from %q", old.Name)
	case old.Form != c.Form, c.AsText && old.Type != c.Type:
		return "has another type"
	}
	return ""
}

// excluded returns the names of the columns that are.
func (s *shape) excluded() (names []string) {
	for _, c := range s.Columns {
		if c.Excluded {
			names = append(names, c.Name)
		}
	}
	return names
}
