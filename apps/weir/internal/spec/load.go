package spec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	largestFile     = 1 << 20
	largestSearched = 64 << 10 // for the line of a syntax error, which takes many parses
)

var (
	// These are YAML's line breaks, so that lines are numbered here as it numbers them.
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// Load reads a join from a YAML file, or from standard input if the path is "-".
func Load(path string) (*Join, error) {
	name, file := "stdin", os.Stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the join: %w", err)
		}
		defer opened.Close()
		name, file = path, opened
	}
	content, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the join: %w", err)
	}
	return Parse(name, content)
}

// Parse reads a join from YAML. Its error has a line for each mistake, which starts with
// the name and the line's number.
func Parse(name string, content []byte) (*Join, error) {
	if len(content) > largestFile {
		return nil, Place(name).Errorf("the file is larger than the limit of 1 MiB; is it the join's YAML file?")
	}
	r := &reader{name: name}
	if err := r.splitLines(content); err != nil {
		return nil, err
	}
	root, err := r.document()
	if err != nil {
		return nil, err
	}
	d := r.join(root)
	if r.excess != nil {
		return nil, r.excess
	}
	return d.check(&r.mistakes)
}

func (r *reader) splitLines(content []byte) error {
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), content)
	if err != nil {
		return Place(r.name).Errorf("%w; save the file as UTF-8", err)
	}
	r.lines = strings.Split(lineBreaks.Replace(string(text)), "\n")
	for i, line := range r.lines {
		// The YAML library refuses these too, but with no line.
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }) {
			return r.line(i + 1).Errorf("the line has a control character or is not UTF-8; save the file as plain UTF-8 text")
		}
		if strings.Trim(line, " \t") == "" {
			r.lines[i] = "" // YAML would refuse a tab even here, where nobody can see it
		}
	}
	return nil
}

// document returns the file's one document that is not empty.
func (r *reader) document() (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(r.lines, "\n")))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, r.line(1).Errorf("the file is empty; a join needs parent, to, and children or lookups")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, r.explain(err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, r.at(&document).Errorf("a second document starts here; put each join in a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

// explain gives the library's error a place and a fix.
func (r *reader) explain(err error) error {
	parts := syntaxError.FindStringSubmatch(err.Error())
	named, _ := strconv.Atoi(parts[1])
	line, cause := r.faultyLine(min(max(named, 1), len(r.lines)), err), parts[2]

	if anchor := unknownAnchor.FindStringSubmatch(cause); anchor != nil {
		return r.line(line).Errorf("the alias *%.60s has no anchor; mark a value above it with &%.60[1]s", anchor[1])
	}
	// A line that is misread as text often fails only at the next.
	for number := line; number >= max(line-1, 1); number-- {
		switch text := r.lines[number-1]; {
		case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return r.line(number).Errorf("the line is indented with a tab, which YAML forbids; indent with spaces")
		case strings.Contains(text, "\u00a0"):
			return r.line(number).Errorf("the line has a no-break space, which YAML takes for a letter; retype its spaces")
		}
	}
	return r.line(line).Errorf("this is not valid YAML: %s; check the indentation and the brackets, "+
		`and put in single quotes a value that starts with one of ! " * & or holds ": "`, cause)
}

// faultyLine finds the first line by which the file fails as the whole does. The line that
// the library names is only where the enclosing block starts, which may be far above.
func (r *reader) faultyLine(named int, whole error) int {
	if len(strings.Join(r.lines, "\n")) > largestSearched {
		return named
	}
	return named + sort.Search(len(r.lines)-named, func(more int) bool {
		decoder := yaml.NewDecoder(strings.NewReader(strings.Join(r.lines[:named+more], "\n")))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == whole.Error()
			}
		}
	})
}
