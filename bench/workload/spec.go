package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Spec decides the records of a workload. Equal Specs give equal records.
//
// The children come in random order with the parents mixed in. Then a tenth as
// many records again change a random child: a third edit it, a third move it, and
// the rest orphan or delete it.
type Spec struct {
	Parents  int
	Children int
	Seed     uint64

	// Skew is the exponent of a Zipf distribution of the children: parent number n
	// gets a share in proportion to 1/(n+1)^Skew. Zero spreads them evenly.
	Skew float64

	// ChildChanges, if above zero, is the number of those changes.
	ChildChanges int

	// InsertsAndEdits makes every change of a child an edit, for a program that
	// cannot see a child leave its parent.
	InsertsAndEdits bool

	// ParentChanges mixes that many records into the changes, of which half delete
	// a random parent and half edit it or bring it back.
	ParentChanges int

	// OneParentTopic puts all the parents in the first of their topics, for a program
	// that joins only one.
	OneParentTopic bool

	// ParentsLast holds the parents back until all the children are inserted: the
	// first Children records are then the children.
	ParentsLast bool
}

// Typical returns a workload with ten children to a parent. Its reference size
// is 1,000,000 children.
func Typical(children int) Spec { return withFamiliesOf(10, children) }

// Skewed returns a workload with 5,000 children to a parent, or fewer if that
// would leave a type of parent unused. Its reference size is 200,000 children.
func Skewed(children int) Spec { return withFamiliesOf(5000, children) }

func withFamiliesOf(size, children int) Spec {
	return Spec{Parents: max(len(kinds), children/size), Children: children}
}

// Validate reports whether the Spec can be generated.
func (s Spec) Validate() error {
	// Ids and record numbers are held as int32.
	const most = math.MaxInt32 / 4
	switch {
	case s.Parents < 1 || s.Parents > most:
		return fmt.Errorf("a workload cannot have %d parents; give 1 to %d", s.Parents, most)
	case s.Children < 0 || s.Children > most:
		return fmt.Errorf("a workload cannot have %d children; give 0 to %d", s.Children, most)
	case !(s.Skew >= 0 && s.Skew <= maxSkew):
		return fmt.Errorf("a workload cannot have a skew of %v; give 0 to %d", s.Skew, maxSkew)
	case s.ChildChanges < 0 || s.ChildChanges > most || s.ChildChanges > 0 && s.Children == 0:
		return fmt.Errorf("a workload cannot have %d changes of %d children; give 0 to %d, and a child to change", s.ChildChanges, s.Children, most)
	case s.ParentChanges < 0 || s.ParentChanges > most:
		return fmt.Errorf("a workload cannot have %d changes of parents; give 0 to %d", s.ParentChanges, most)
	}
	return nil
}

func (s *Spec) kindOf(parent int32) int {
	if s.OneParentTopic {
		return 0
	}
	return int(parent) % len(kinds)
}

// maxSkew already gives the first parent all but a thousandth of the children.
const maxSkew = 10

// MaxFamily is the number of children that are sure to fit in a record of the
// topics that [Job.CreateOutputs] creates.
const MaxFamily = 100_000

// LargestFamily returns how many children the first parent gets, give or take chance.
func (s Spec) LargestFamily() int {
	if s.Skew == 0 {
		return s.Children / s.Parents
	}
	return int(float64(s.Children) / s.cumulativeShares()[s.Parents-1])
}

// parentPicker returns a function that draws the parent for a child.
func (s Spec) parentPicker(random *rand.Rand) func() int32 {
	if s.Skew == 0 {
		return func() int32 { return random.Int32N(int32(s.Parents)) }
	}
	// rand.Zipf takes no exponent up to 1, where most real data lies.
	shares := s.cumulativeShares()
	return func() int32 {
		parent, _ := slices.BinarySearch(shares, random.Float64()*shares[len(shares)-1])
		return int32(parent)
	}
}

func (s Spec) cumulativeShares() []float64 {
	shares, sum := make([]float64, s.Parents), 0.0
	for n := range shares {
		sum += math.Pow(float64(n+1), -s.Skew)
		shares[n] = sum
	}
	return shares
}
