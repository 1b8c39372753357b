package workload

import (
	"math"
	"math/rand/v2"
	"slices"
)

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
