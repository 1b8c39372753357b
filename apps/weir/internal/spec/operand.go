package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// valueRoot lets a filter name a top-level field that is not an identifier.
const valueRoot = "$value"

// An operand is a field or a literal in a filter.
type operand struct {
	name    string // for errors
	meaning string // as a condition's
	index   int    // in the filter's Paths, or -1 for a literal

	// A literal is read once, rather than for each record.
	literal scalar.Value
	rounded float64    // if it is a Number
	instant *time.Time // if it is a String that spells one
}

func (o *operand) isField() bool { return o.index >= 0 }

func (o *operand) in(values []scalar.Value) scalar.Value {
	if o.isField() {
		return values[o.index]
	}
	return o.literal
}

func literal(kind scalar.Kind, text string) *operand {
	o := &operand{index: -1, literal: scalar.Value{Kind: kind, Text: text}, name: text, meaning: text}
	switch kind {
	case scalar.Null:
		o.name, o.meaning = "null", "null"
	case scalar.String:
		o.name, o.meaning = fmt.Sprintf("%.40q", text), term("string", text)
		if instant, err := o.literal.Time(); err == nil {
			o.instant = &instant
		}
	}
	return o
}

func (c *compiler) operand(node ast.Node) (*operand, error) {
	switch n := node.(type) {
	case *ast.NilNode:
		return literal(scalar.Null, ""), nil
	case *ast.BoolNode:
		return literal(scalar.Bool, strconv.FormatBool(n.Value)), nil
	case *ast.StringNode:
		return literal(scalar.String, n.Value), nil
	case *ast.IntegerNode:
		return c.number("", n)
	case *ast.UnaryNode:
		if digits, ok := n.Node.(*ast.IntegerNode); ok && !isNot(n) {
			return c.number(strings.TrimPrefix(n.Operator, "+"), digits)
		}
	case *ast.IdentifierNode:
		if n.Value == "null" {
			return literal(scalar.Null, ""), nil
		}
		return c.field(n)
	case *ast.MemberNode:
		return c.field(n)
	}
	return nil, refusal(node)
}

func (c *compiler) number(sign string, node *ast.IntegerNode) (*operand, error) {
	written := c.numbers[node.Location().From]
	text := strings.ReplaceAll(written, "_", "")
	if strings.HasPrefix(text, ".") {
		text = "0" + text
	}
	o := literal(scalar.Number, sign+text)
	exact, err := o.literal.Rat()
	if err != nil {
		return nil, fmt.Errorf("%w; write one such as 7, -0.5 or 1e6, or put it in quotes if it is a text", err)
	}
	o.meaning = term("number", exact.RatString())
	o.rounded, _ = rounded(o.literal)
	return o, nil
}

func (c *compiler) field(node ast.Node) (*operand, error) {
	var names []string
	for {
		member, ok := node.(*ast.MemberNode)
		if !ok {
			break
		}
		name, ok := member.Property.(*ast.StringNode)
		if !ok {
			return nil, unsupported("an index in square brackets")
		}
		names, node = append(names, name.Value), member.Node
	}
	root, ok := node.(*ast.IdentifierNode)
	if !ok {
		return nil, refusal(node)
	}
	switch lower := strings.ToLower(root.Value); {
	case root.Value == valueRoot && len(names) > 0:
	case root.Value == "$key":
		return nil, errors.New("$key cannot be read; name a field of the value")
	case strings.HasPrefix(root.Value, "$"):
		return nil, fmt.Errorf(`%.40s is not a field; write %s["name"] for one with an unusual name`, root.Value, valueRoot)
	// As a field that no row has, True would be null, and the filter quietly wrong.
	case slices.Contains([]string{"true", "false", "null", "nil"}, lower):
		return nil, fmt.Errorf("%s is not a field; write the literal as %s, or a field of that name as %s[%[1]q]", root.Value, lower, valueRoot)
	default:
		names = append(names, root.Value)
	}
	slices.Reverse(names)
	index := slices.IndexFunc(c.paths, func(p Path) bool { return slices.Equal(p.Names, names) })
	if index < 0 {
		index, c.paths = len(c.paths), append(c.paths, Path{Names: names, At: c.at})
	}
	return &operand{index: index, name: c.paths[index].String(), meaning: term("field", names...)}, nil
}

// refusal names what stands where a field or a literal should.
func refusal(node ast.Node) error {
	switch n := node.(type) {
	case *ast.UnaryNode:
		if isNot(n) {
			return fmt.Errorf("%q applies only to what is right after it; write it as not (a == b)", n.Operator)
		}
		return unsupported(fmt.Sprintf("the sign %q before anything but a number", n.Operator))
	case *ast.BinaryNode:
		switch {
		case isTest(n.Operator) || connectives[n.Operator] != "":
			return fmt.Errorf(`the result of %q is used as a value; join conditions with "and" or "or"`, n.Operator)
		case n.Operator == "-":
			return fmt.Errorf(`the operator "-" is not supported; put a date in quotes, and write a field with a dash as %s["a-b"]`, valueRoot)
		}
		return unsupported(fmt.Sprintf("the operator %q", n.Operator))
	case *ast.BuiltinNode:
		return unsupported(fmt.Sprintf("the function %s()", n.Name))
	case *ast.CallNode:
		return unsupported(fmt.Sprintf("the function %.60s()", n.Callee))
	case *ast.ArrayNode:
		return errors.New(`a list goes only after "in"; write it as status in ["paid", "sent"]`)
	case *ast.MapNode:
		return unsupported("a map in braces")
	case *ast.SliceNode:
		return unsupported("a slice in square brackets")
	case *ast.ConditionalNode:
		return unsupported(`a choice with "if" or "?"`)
	case *ast.BytesNode:
		return errors.New("a literal of bytes is not supported; write them in base64, as a string")
	}
	return unsupported("a field of a literal")
}
