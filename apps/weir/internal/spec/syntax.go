package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

const (
	longestFilter = 8 << 10 // bytes
	deepestFilter = 32

	filterGrammar = "a filter has fields, literals, == != < <= > >=, in, contains, startsWith, endsWith, matches, and, or, not"
)

var errTooDeep = fmt.Errorf("it passes the limit of %d levels; write it flatter", deepestFilter)

// borrowed has the fix for words and signs that people bring from SQL and elsewhere.
var borrowed = map[string]string{
	"and": "write and", "or": "write or", "not": "write not", "in": "write in",
	"contains": "write contains", "startswith": "write startsWith", "endswith": "write endsWith", "matches": "write matches",
	"is": "use == null or != null", "like": "use contains, startsWith, endsWith or matches", "between": "use >= and <=",
	"&": "use && or and", ",": "a list goes in square brackets, as in a in [1, 2]",
}

// parseSyntax returns a filter's tree, and the text of each number by where it starts. The
// parser would round a decimal and refuse a whole number past 64 bits, so it is shown a
// zero in the place of each.
func parseSyntax(text string) (root ast.Node, numbers map[int]string, err error) {
	if len(text) > longestFilter {
		return nil, nil, fmt.Errorf("it has %d bytes; the limit is %d", len(text), longestFilter)
	}
	if strings.TrimSpace(text) == "" {
		return nil, nil, errors.New("it is empty; write a condition such as quantity > 0")
	}
	source := []rune(text)
	tokens, err := lexer.Lex(file.NewSource(text))
	if err != nil {
		return nil, nil, explainSyntax(err, source)
	}
	if err := screen(tokens, source); err != nil {
		return nil, nil, err
	}
	numbers = map[int]string{}
	masked := slices.Clone(source)
	for _, token := range tokens {
		if token.Kind == lexer.Number {
			numbers[token.From] = token.Value
			copy(masked[token.From:token.To], []rune(fmt.Sprintf("%*s", token.From-token.To, "0")))
		}
	}
	tree, err := parser.Parse(string(masked))
	if err != nil {
		return nil, nil, explainSyntax(err, source)
	}
	return tree.Node, numbers, nil
}

// screen refuses what would leave no trace in the tree, or get a poor error from the parser.
func screen(tokens []lexer.Token, source []rune) error {
	depth, end := 0, 0
	for i, token := range tokens {
		if token.Kind == lexer.EOF {
			token.From = len(source)
		}
		switch {
		// YAML folds lines into one, where a comment would swallow the conditions after it.
		case token.From > end && strings.TrimSpace(string(source[end:token.From])) != "":
			return errors.New("comments are not supported; remove it")
		case token.Is(lexer.Operator, "="):
			return errors.New(`"=" does not compare; use ==`)
		case token.Is(lexer.Operator, ">") && i > 0 && tokens[i-1].Is(lexer.Operator, "<"):
			return errors.New(`"<>" does not compare; use !=`)
		case token.Is(lexer.Operator, ";", "|", "::", "?."):
			return unsupported(fmt.Sprintf("the operator %q", token.Value))
		case token.Is(lexer.Bracket, "(", "[", "{"):
			depth++
			if depth > deepestFilter {
				return errTooDeep
			}
		case token.Kind == lexer.Bracket:
			depth--
		}
		end = token.To
	}
	return nil
}

func unsupported(what string) error {
	return fmt.Errorf("%s is not supported; %s", what, filterGrammar)
}

func explainSyntax(err error, source []rune) error {
	fault, ok := errors.AsType[*file.Error](err)
	switch {
	case !ok:
		return err
	case strings.HasSuffix(fault.Message, "token EOF"):
		return errors.New("it ends too soon; finish the condition, and close each bracket")
	case fault.Message == "literal not terminated":
		return errors.New(`a string is not terminated; close its quotes, and in YAML, where " #" starts a comment, quote the whole filter`)
	case strings.HasPrefix(fault.Message, "unexpected token") && fault.From >= 0 && fault.To <= len(source):
		word := string(source[fault.From:fault.To])
		fix := borrowed[strings.ToLower(word)]
		if fix == "" || fix == "write "+word {
			fix = filterGrammar
		}
		return fmt.Errorf("%.40q is not expected at character %d; %s", word, fault.From+1, fix)
	}
	return fmt.Errorf(`%.100s at character %d; write a text as "text", or in backquotes if it has backslashes`, fault.Message, fault.From+1)
}
