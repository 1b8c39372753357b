package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// defaultOf returns a field's default in SQL, for the type that typeFor gave it. It is "" if there is none that fits.
func (t *table) defaultOf(field rows.Column, to *dataType) string {
	if !hasDefault(field) || !(converter{wideTimes: t.server.wideTimes}).holds(to, field.Type, field.Default) {
		return ""
	}
	return constant(to, field.Type, field.Default)
}

func zeroOf(t *dataType) string { return "defaultValueOfTypeName(" + literal(t.String()) + ")" }

func constant(to *dataType, from *rows.Type, x *rows.Value) string {
	var value string
	var items []string
	switch {
	case x.Null:
		return zeroOf(to)
	case to.family == "Array":
		for i := range x.Items {
			items = append(items, constant(to.item(), from.Item, &x.Items[i]))
		}
		value = "[" + strings.Join(items, ", ") + "]"
	case to.family == "Map":
		for pair := range slices.Chunk(x.Items, 2) {
			items = append(items, literal(string(pair[0].Bytes)), constant(to.item(), from.Item, &pair[1]))
		}
		value = "map(" + strings.Join(items, ", ") + ")"
	case to.family == "Tuple":
		for i, field := range from.Fields {
			items = append(items, constant(to.parts[i].dataType, field.Type, &x.Items[i]))
		}
		value = "tuple(" + strings.Join(items, ", ") + ")"
	case to.present().family == "DateTime64":
		value = fmt.Sprintf("fromUnixTimestamp64%s(toInt64(%d), 'UTC')", map[int]string{3: "Milli", 6: "Micro", 9: "Nano"}[from.Scale], x.Int)
	case from.Kind == rows.Bytes:
		value = fmt.Sprintf("unhex('%x')", x.Bytes)
	default:
		value = literal(string(from.AppendText(nil, x)))
	}
	return "CAST(" + value + ", " + literal(to.String()) + ")"
}
