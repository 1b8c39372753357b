package jobs

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A checker compares a job's output with the batch computation over its input.
type checker interface {
	// expect takes each input record, in order.
	expect(event)

	// observe takes each committed output record. Its error is for a failure to look.
	observe(context.Context, *kgo.Record) error

	findings() findings
}

// A fault is one way to be wrong.
type fault int

const (
	missing fault = iota
	doubled
	unexpected
	incorrect
	split // such a window has no last count
	unreadable
)

var faultNames = [...]string{"missing", "doubled", "unexpected", "wrong", "in a second partition", "unreadable"}

// findings have how often each fault was found.
type findings [len(faultNames)]struct {
	count   int
	example string
}

// add keeps a fault's first example, and makes no other.
func (f *findings) add(what fault, example func() string) {
	f[what].count++
	if f[what].count == 1 {
		f[what].example = example()
	}
}

func (f findings) String() string {
	var texts []string
	for what, found := range f {
		if found.count > 0 {
			texts = append(texts, fmt.Sprintf("%d %s (%s)", found.count, faultNames[what], found.example))
		}
	}
	return strings.Join(texts, "; ")
}

func placeOf(r *kgo.Record) string {
	return fmt.Sprintf("partition %d, offset %d", r.Partition, r.Offset)
}
