package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	mostShown = 10
	mostKept  = 200 // a file with more is not a join, and reading stops
)

// mistakes gathers all that is wrong with a request, so that one run shows it all.
type mistakes struct{ found []mistake }

type mistake struct {
	line int // 0 for a flag
	err  error
}

func (m *mistakes) add(at Place, format string, args ...any) {
	m.keep(at, at.Errorf(format, args...))
}

// keep takes an error that already starts with its place. An alias repeats the mistakes
// of its anchor, which are kept once.
func (m *mistakes) keep(at Place, err error) {
	if m.full() || slices.ContainsFunc(m.found, func(old mistake) bool { return old.err.Error() == err.Error() }) {
		return
	}
	line, _ := strconv.Atoi(string(at[strings.LastIndexByte(string(at), ':')+1:]))
	m.found = append(m.found, mistake{line, err})
}

func (m *mistakes) full() bool { return len(m.found) >= mostKept }

// err has one mistake a line, in the order of the file. It is nil if there are none.
func (m *mistakes) err() error {
	slices.SortStableFunc(m.found, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var shown []error
	for _, found := range m.found[:min(len(m.found), mostShown)] {
		shown = append(shown, found.err)
	}
	if m.full() {
		shown = append(shown, errors.New("and many more"))
	} else if more := len(m.found) - mostShown; more > 0 {
		shown = append(shown, fmt.Errorf("and %d more", more))
	}
	return errors.Join(shown...)
}
