package spec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// A test runs for each record, from many goroutines, and so writes to nothing.
type test func(values []scalar.Value) (bool, error)

var orderings = map[string]func(order int) bool{
	"==": func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

var kindNames = [...]string{
	scalar.Null: "null", scalar.Bool: "a boolean", scalar.Number: "a number", scalar.String: "a string",
	scalar.Time: "a time", scalar.Nested: "a record, an array or a map",
}

func negated(inner test) test {
	return func(values []scalar.Value) (bool, error) {
		holds, err := inner(values)
		return !holds, err
	}
}

// firstThatIs is "or" for true and "and" for false. It stops at the test that decides, so
// an earlier one can guard a later one from rows of another kind.
func firstThatIs(decisive bool, tests []test) test {
	return func(values []scalar.Value) (bool, error) {
		for _, part := range tests {
			if holds, err := part(values); err != nil || holds == decisive {
				return holds, err
			}
		}
		return !decisive, nil
	}
}

func truth(o *operand) test {
	return func(values []scalar.Value) (bool, error) {
		v := o.in(values)
		if v.Kind != scalar.Bool && v.Kind != scalar.Null {
			return false, fmt.Errorf("uses %s as a condition, but it is %s; compare it, as in %[1]s != null", o.name, kindNames[v.Kind])
		}
		return v.Text == "true", nil
	}
}

func comparison(operator string, left, right *operand) test {
	holds, direction := orderings[operator], 1
	if !left.isField() {
		left, right, direction = right, left, -1
	}
	return func(values []scalar.Value) (bool, error) {
		a, b := left.in(values), right.in(values)
		if a.Kind == scalar.Null || b.Kind == scalar.Null {
			return operator == "==" && a.Kind == b.Kind || operator == "!=" && a.Kind != b.Kind, nil
		}
		order, ok := compare(a, b, right)
		if !ok {
			return false, mismatch(left, right, a, b)
		}
		return holds(order * direction), nil
	}
}

// compare is scalar.Compare, less the fractions and the parsing of a literal where it can
// do without them. Rounding keeps order, so numbers that round apart are that way apart.
func compare(a, b scalar.Value, from *operand) (order int, ok bool) {
	switch {
	case a.Kind == scalar.Number && b.Kind == scalar.Number:
		x, okX := rounded(a)
		y, okY := from.rounded, true
		if from.isField() {
			y, okY = rounded(b)
		}
		if okX && okY && (x != y || a.Text == b.Text) {
			return cmp.Compare(x, y), true
		}
	case a.Kind == scalar.Time && from.instant != nil:
		if instant, err := a.Time(); err == nil {
			return instant.Compare(*from.instant), true
		}
	}
	return scalar.Compare(a, b)
}

// rounded gives an infinity, and false, for a number past a float's range.
func rounded(number scalar.Value) (nearest float64, ok bool) {
	nearest, err := strconv.ParseFloat(number.Text, 64)
	return nearest, err == nil && !math.IsNaN(nearest)
}

// mismatch does not show the row's values, since errors end up in logs.
func mismatch(field, other *operand, a, b scalar.Value) error {
	fix := "compare it with " + kindNames[a.Kind]
	switch {
	case a.Kind == scalar.Nested || b.Kind == scalar.Nested:
		fix = "compare a field inside it, or compare it with null"
	case a.Kind == b.Kind:
		fix = "one of them is malformed or out of range, so leave such rows out with an earlier condition"
	case other.isField():
		fix = "compare fields of one kind"
	case a.Kind == scalar.Time:
		fix = `write a time in quotes, such as "2006-01-02" or "2006-01-02T15:04:05Z"`
	case a.Kind == scalar.String:
		fix = fmt.Sprintf("write %q, in quotes", b.Text)
	case a.Kind == scalar.Bool:
		fix = "write true or false, without quotes"
	case b.Kind == scalar.String:
		fix = "write a number, without quotes"
	}
	return fmt.Errorf("cannot compare %s, which is %s, with %s, which is %s; %s", field.name, kindNames[a.Kind], other.name, kindNames[b.Kind], fix)
}

// among is given literals that are null or of one kind. A long list of strings or numbers
// costs a record no more than a short one.
func among(field *operand, items []*operand) test {
	isNull := func(item *operand) bool { return item.literal.Kind == scalar.Null }
	hasNull := slices.ContainsFunc(items, isNull)
	items = slices.DeleteFunc(items, isNull)
	texts, numbers := map[string]bool{}, map[float64][]*operand{}
	for _, item := range items {
		texts[item.literal.Text] = true
		numbers[item.rounded] = append(numbers[item.rounded], item)
	}
	return func(values []scalar.Value) (bool, error) {
		v, candidates := field.in(values), items
		switch {
		case v.Kind == scalar.Null:
			return hasNull, nil
		case len(items) == 0 || v.Kind != items[0].literal.Kind:
		case v.Kind != scalar.Number:
			return texts[v.Text], nil
		default:
			if nearest, ok := rounded(v); ok {
				candidates = numbers[nearest]
			}
		}
		for _, item := range candidates {
			order, ok := compare(v, item.literal, item)
			if !ok {
				return false, mismatch(field, item, v, item.literal)
			}
			if order == 0 {
				return true, nil
			}
		}
		return false, nil
	}
}

func textTest(operator string, left, right *operand, holds func(text, part string) bool) test {
	return func(values []scalar.Value) (bool, error) {
		a, b := left.in(values), right.in(values)
		switch {
		case a.Kind == scalar.Null || b.Kind == scalar.Null:
			return false, nil
		case a.Kind != scalar.String:
			return false, notText(operator, left, a)
		case b.Kind != scalar.String:
			return false, notText(operator, right, b)
		}
		return holds(a.Text, b.Text), nil
	}
}

func notText(operator string, field *operand, v scalar.Value) error {
	fix := "compare it with ==, < or > instead"
	if v.Kind == scalar.Nested {
		fix = "test a string field inside it"
	}
	return fmt.Errorf("uses %s on %s, which is %s and not a string; %s", operator, field.name, kindNames[v.Kind], fix)
}
