package spec

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// largestPatterns bounds all of a filter's regular expressions with their repeats written
// out, as they are when compiled: a{1000} counts a thousand.
const largestPatterns = 10_000

// ParseFilter reads a condition such as `status in ["paid", "sent"] and total.net >= 9.99`.
// A field whose name is not an identifier is written a["b.c"], or $value["b.c"] at the top.
func ParseFilter(text string, at Place) (*Filter, error) {
	tree, numbers, err := parseSyntax(text)
	c := compiler{at: at, numbers: numbers}
	var root condition
	if err == nil {
		root, err = c.condition(tree, 0)
	}
	if err != nil {
		return nil, at.Errorf("in the filter, %w", err)
	}
	return &Filter{Text: text, Paths: c.paths, At: at, meaning: root.meaning, Match: func(values []scalar.Value) (bool, error) {
		matched, err := root.test(values)
		if err != nil {
			return false, at.Errorf("the filter %w", err)
		}
		return matched, nil
	}}, nil
}

// A condition is a part of a filter that is true or false.
type condition struct {
	test    test
	meaning string // goes into the fingerprint, so its form must never change
}

// A compiler turns the parser's tree into closures, so that a record pays for no walk of it.
type compiler struct {
	at       Place
	numbers  map[int]string
	paths    []Path
	patterns int // their size so far
}

var (
	connectives = map[string]string{"and": "and", "&&": "and", "or": "or", "||": "or"}
	textTests   = map[string]func(text, part string) bool{"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix}
)

func isNot(n *ast.UnaryNode) bool { return n.Operator == "not" || n.Operator == "!" }

func isTest(operator string) bool {
	return orderings[operator] != nil || textTests[operator] != nil || operator == "in" || operator == "matches"
}

func (c *compiler) condition(node ast.Node, depth int) (condition, error) {
	if depth > deepestFilter {
		return condition{}, errTooDeep
	}
	switch n := node.(type) {
	case *ast.UnaryNode:
		if isNot(n) {
			inner, err := c.condition(n.Node, depth+1)
			return condition{negated(inner.test), term("not", inner.meaning)}, err
		}
	case *ast.BinaryNode:
		if connective := connectives[n.Operator]; connective != "" {
			return c.connected(n, connective, depth)
		}
		if isTest(n.Operator) {
			return c.binary(n)
		}
	}
	bare, err := c.operand(node)
	if err != nil {
		return condition{}, err
	}
	if !bare.isField() && bare.literal.Kind != scalar.Bool {
		return condition{}, fmt.Errorf("%s is not a condition; write one such as a == 1, with no quotes around the whole", bare.name)
	}
	return condition{truth(bare), bare.meaning}, nil
}

// connected flattens a run of one connective, so that a long one is not a deep one.
func (c *compiler) connected(root *ast.BinaryNode, connective string, depth int) (condition, error) {
	var tests []test
	var meanings []string
	for pending := []ast.Node{root}; len(pending) > 0; {
		node := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if n, ok := node.(*ast.BinaryNode); ok && connectives[n.Operator] == connective {
			pending = append(pending, n.Right, n.Left)
			continue
		}
		part, err := c.condition(node, depth+1)
		if err != nil {
			return condition{}, err
		}
		tests, meanings = append(tests, part.test), append(meanings, part.meaning)
	}
	return condition{firstThatIs(connective == "or", tests), term(connective, meanings...)}, nil
}

func (c *compiler) binary(n *ast.BinaryNode) (condition, error) {
	left, err := c.operand(n.Left)
	if err != nil {
		return condition{}, err
	}
	if n.Operator == "in" {
		return c.membership(left, n.Right)
	}
	right, err := c.operand(n.Right)
	if err != nil {
		return condition{}, err
	}
	if !left.isField() && !right.isField() {
		return condition{}, fmt.Errorf("%s %s %s reads no field; write a field's name without quotes", left.name, n.Operator, right.name)
	}
	meaning := term(n.Operator, left.meaning, right.meaning)
	if orderings[n.Operator] != nil {
		return condition{comparison(n.Operator, left, right), meaning}, nil
	}
	for _, side := range []*operand{left, right} {
		if !side.isField() && side.literal.Kind != scalar.String {
			return condition{}, fmt.Errorf("%s takes a string, not %s; put it in quotes", n.Operator, side.name)
		}
	}
	holds := textTests[n.Operator]
	if n.Operator == "matches" {
		pattern, err := c.pattern(right)
		if err != nil {
			return condition{}, err
		}
		holds = func(text, _ string) bool { return pattern.MatchString(text) }
	}
	return condition{textTest(n.Operator, left, right, holds), meaning}, nil
}

func (c *compiler) membership(field *operand, node ast.Node) (condition, error) {
	list, ok := node.(*ast.ArrayNode)
	if !ok || !field.isField() {
		return condition{}, errors.New(`"in" takes a field and a list of literals; write it as status in ["paid", "sent"]`)
	}
	var items []*operand
	var first *operand // that is not null
	meanings := []string{field.meaning}
	for _, node := range list.Nodes {
		item, err := c.operand(node)
		switch {
		case err != nil:
			return condition{}, err
		case item.isField():
			return condition{}, fmt.Errorf(`the list after "in" has the field %s; put it in quotes if it is a text, or compare with ==`, item.name)
		case item.literal.Kind == scalar.Null:
		case first == nil:
			first = item
		case first.literal.Kind != item.literal.Kind:
			return condition{}, fmt.Errorf(`the list after "in" mixes %s with %s; keep to the field's kind, and null`, first.name, item.name)
		}
		items, meanings = append(items, item), append(meanings, item.meaning)
	}
	slices.Sort(meanings[1:])
	return condition{among(field, items), term("in", meanings...)}, nil
}

func (c *compiler) pattern(source *operand) (*regexp.Regexp, error) {
	if source.isField() {
		return nil, fmt.Errorf("matches takes a pattern in quotes, not the field %s", source.name)
	}
	tree, err := syntax.Parse(source.literal.Text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("the pattern %s is not in RE2's syntax: %w", source.name, err)
	}
	c.patterns += patternSize(tree)
	if c.patterns > largestPatterns {
		return nil, fmt.Errorf("the patterns pass the limit of %d steps with their repeats written out; use smaller counts", largestPatterns)
	}
	return regexp.Compile(source.literal.Text)
}

func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub) * max(1, tree.Min, tree.Max)
	}
	return size
}
