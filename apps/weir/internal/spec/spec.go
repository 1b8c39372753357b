package spec

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// A Join nests some topics in another, and writes the result.
type Join struct {
	Parent *Table
	To     Name
	AppID  string // "" for the default

	// Sources says how each topic is read. It has all that the tables name.
	Sources map[string]Source
}

// A Table is a topic's rows, with others nested in them.
type Table struct {
	Topic  Name
	Fields []Name  // top-level fields to keep; all if there are none
	Where  *Filter // nil keeps every row
	Nests  []*Nest // the collections and then the lookups, each in the order given
}

// A Nest puts the rows of a table in a field of another's, its owner.
type Nest struct {
	Table
	As Name

	// On is the foreign key. In a collection it is in the nested rows, and matches the
	// owner's key. In a Lookup it is in the owner, and matches one nested row's key.
	On     []Path
	Lookup bool

	// These are for a collection. ID lets verify tell which row an item of an output is.
	OrderBy []Order
	ID      []Path
}

// ReplacesForeignKey reports whether the nest is a lookup that goes in the field that refers to it.
func (n *Nest) ReplacesForeignKey() bool { return n.Lookup && n.On[0].String() == n.As.Text }

// An Order is one term of a sort order.
type Order struct {
	Path
	Descending bool
}

// A Source says how to read a topic, where its records do not.
type Source struct {
	Format      string   // of the values: "avro", "json", or "" to find out
	KeyFormat   string   // "string", "int" or "long"; or "" for Avro, JSON or plain text, as each key shows
	KeyFields   []string // the order of a key's fields; nil to find out
	Debezium    *bool    // nil to find out
	Placeholder string   // Debezium's for an unchanged column; "" for its default
}

// KeyFormats are those of Java's serializers, which cannot be told from the bytes.
var KeyFormats = []string{"string", "int", "long"}

// A Name is a topic's or a field's, with the place where the user wrote it.
type Name struct {
	Text string
	At   Place
}

// A Place is such as "join.yaml:12" or "--on".
type Place string

// Errorf returns a MistakeError that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return MistakeError{fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))}
}

// A MistakeError is about something that the user wrote, such as a topic or a field that is not there.
type MistakeError struct{ error }

func (e MistakeError) Unwrap() error { return e.error }

// A Path leads to a field: "customer.id" in a row's value, "$key.id" in its key, and
// "$key" is the whole key.
type Path struct {
	InKey bool
	Names []string
	At    Place
}

func (p Path) String() string {
	if p.InKey {
		return strings.Join(append([]string{"$key"}, p.Names...), ".")
	}
	return strings.Join(p.Names, ".")
}

// Walk visits a table and all that are nested in it, owners first.
func (t *Table) Walk(visit func(*Table)) {
	visit(t)
	for _, n := range t.Nests {
		n.Walk(visit)
	}
}

// A Filter is a condition on the fields of a row's value.
type Filter struct {
	Text  string
	Paths []Path // the fields that it reads
	At    Place

	// Match is given the values of the Paths, in their order. It is safe for concurrent use.
	Match func(values []scalar.Value) (bool, error)

	meaning string // the same for filters that differ only in spelling
}
