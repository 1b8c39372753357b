package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint returns 6 hex digits of all that decides the output's content, and of
// nothing else. They are stored in topic names, so what is hashed must never change; a
// new setting may add to it only when it is set.
func (j *Join) Fingerprint() string {
	hash := sha256.Sum256([]byte(term("to", j.To.Text) + strings.Join(j.terms(j.Parent), "")))
	return hex.EncodeToString(hash[:3])
}

// StoredFingerprint is of what decides the rows that are stored for one of a table's nests. Those
// are whole and unordered, so most changes to fields and order_by leave it as it is. A lookup stores
// its owner's rows, each with a place for every nest. It is pinned, so it too must never change.
func (j *Join) StoredFingerprint(owner *Table, n *Nest) string {
	stored := &Table{Topic: owner.Topic, Nests: []*Nest{n}}
	if n.Lookup {
		stored = owner
	}
	hash := sha256.Sum256([]byte(strings.Join(j.terms(asStored(*stored)), "")))
	return hex.EncodeToString(hash[:8])
}

// asStored keeps whether a table without nests has fields, as its rows must then be records.
func asStored(t Table) *Table {
	if len(t.Fields) > 0 && len(t.Nests) == 0 {
		t.Fields = []Name{{}}
	} else {
		t.Fields = nil
	}
	t.Nests = slices.Clone(t.Nests)
	for i, n := range t.Nests {
		t.Nests[i] = &Nest{Table: *asStored(n.Table), As: n.As, Lookup: n.Lookup, On: n.On}
	}
	return &t
}

// term gives each text its length, so that no two joins are written alike. Quoting
// would do too, but Go's changes with its tables of Unicode.
func term(label string, texts ...string) string {
	written := []byte(label + "(")
	for _, text := range texts {
		written = fmt.Appendf(written, "%d:%s", len(text), text)
	}
	return string(written) + ")"
}

func (j *Join) terms(t *Table) []string {
	source, debezium := j.Sources[t.Topic.Text], ""
	if source.Debezium != nil {
		debezium = strconv.FormatBool(*source.Debezium)
	}
	terms := []string{term("table", t.Topic.Text, source.Format, source.KeyFormat, debezium, source.Placeholder)}
	for _, field := range t.Fields {
		terms = append(terms, term("field", field.Text))
	}
	if t.Where != nil {
		terms = append(terms, term("where", t.Where.meaning))
	}
	for _, n := range t.Nests {
		terms = append(terms, term("nest", n.As.Text, strconv.FormatBool(n.Lookup)))
		for _, path := range n.On {
			terms = append(terms, term("on", append([]string{strconv.FormatBool(path.InKey)}, path.Names...)...))
		}
		for _, order := range n.OrderBy {
			terms = append(terms, term("order", append([]string{strconv.FormatBool(order.Descending)}, order.Names...)...))
		}
		terms = append(terms, j.terms(&n.Table)...)
	}
	return append(terms, term("end"))
}
