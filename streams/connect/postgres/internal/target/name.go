package target

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// A Name is a table's, exactly as the catalog has it.
type Name struct{ schema, table string }

// ParseName reads "table" or "schema.table". Only the first dot is special.
func ParseName(text string) (Name, error) {
	var name Name
	schema, table, qualified := strings.Cut(text, ".")
	if !qualified {
		name.table = text
	} else if err := checkIdentifier(schema); err != nil {
		return name, fmt.Errorf("its schema's name %w", err)
	} else {
		name = Name{schema, table}
	}
	if name.table == progressTable || name.table == keysTable || name.table == listTable {
		return name, errors.New("sinks keep their progress in that table")
	}
	if err := checkIdentifier(name.table); err != nil {
		return name, fmt.Errorf("its name %w", err)
	}
	return name, nil
}

// String is the name as a statement has it.
func (n Name) String() string { return quote(n.schema, n.table) }

// longestIdentifier is where the server would cut a name, and so make two into one.
const longestIdentifier = 63

func checkIdentifier(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > longestIdentifier:
		return fmt.Errorf("has %d bytes, and PostgreSQL keeps only %d", len(name), longestIdentifier)
	case strings.Contains(name, "\x00") || !utf8.ValidString(name):
		return errors.New("has a NUL or is not UTF-8")
	}
	return nil
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// literal is a text as a statement has it, on one line and with no control characters.
func literal(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsControl(r):
			fmt.Fprintf(&escaped, `\u%04x`, r)
		case r == '\'' || r == '\\':
			escaped.WriteString(string([]rune{r, r}))
		default:
			escaped.WriteRune(r)
		}
	}
	return "E'" + escaped.String() + "'"
}

func quoteEach(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
