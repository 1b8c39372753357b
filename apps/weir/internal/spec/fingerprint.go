package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Fingerprint returns 6 hex digits of all that decides the output's content, and of
// nothing else. They are stored in topic names, so what is hashed must never change; a
// new setting may add to it only when it is set.
func (j *Join) Fingerprint() string {
	hash := sha256.New()
	writeTerm(hash, "to", j.To.Text)
	j.writeTable(hash, j.Parent)
	return hex.EncodeToString(hash.Sum(nil)[:3])
}

// writeTerm gives each text its length, so that no two joins are written alike. Quoting
// would do too, but Go's changes with its tables of Unicode.
func writeTerm(w io.Writer, label string, texts ...string) {
	fmt.Fprint(w, label, "(")
	for _, text := range texts {
		fmt.Fprintf(w, "%d:%s", len(text), text)
	}
	fmt.Fprint(w, ")")
}

func (j *Join) writeTable(w io.Writer, t *Table) {
	source, debezium := j.Sources[t.Topic.Text], ""
	if source.Debezium != nil {
		debezium = strconv.FormatBool(*source.Debezium)
	}
	writeTerm(w, "table", t.Topic.Text, source.Format, source.KeyFormat, debezium, source.Placeholder)
	for _, field := range t.Fields {
		writeTerm(w, "field", field.Text)
	}
	if t.Where != nil {
		writeTerm(w, "where", t.Where.meaning())
	}
	for _, n := range t.Nests {
		writeTerm(w, "nest", n.As.Text, strconv.FormatBool(n.Lookup))
		for _, path := range n.On {
			writeTerm(w, "on", append([]string{strconv.FormatBool(path.InKey)}, path.Names...)...)
		}
		for _, order := range n.OrderBy {
			writeTerm(w, "order", append([]string{strconv.FormatBool(order.Descending)}, order.Names...)...)
		}
		j.writeTable(w, &n.Table)
	}
	writeTerm(w, "end")
}

// meaning is the same for filters that differ only in spelling. A Filter that ParseFilter
// did not make may have any Text, which then stands for itself.
func (f *Filter) meaning() string {
	if root, _, err := compileFilter(f.Text, f.At); err == nil {
		return root.meaning
	}
	return f.Text
}

func term(label string, texts ...string) string {
	var written strings.Builder
	writeTerm(&written, label, texts...)
	return written.String()
}
