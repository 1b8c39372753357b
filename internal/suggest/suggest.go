package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	longestName = 256 // beyond which comparing is slow, and pointless
	mostListed  = 12
)

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

// Fold takes case and separators out of a name.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// Nearest returns the valid name that is most like another, and whether it is near
// enough to have been meant. Case and separators count for nothing.
func Nearest(name string, valid []string) (nearest string, near bool) {
	if len(name) > longestName {
		return "", false
	}
	least := longestName + 1
	for _, candidate := range slices.Sorted(slices.Values(valid)) {
		if distance := levenshtein.ComputeDistance(Fold(name), Fold(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest, least <= max(min(2, len(name)/2), len(name)/4)
}

// Fix ends the error about a name that is not valid: "did you mean ...?", or the valid ones.
func Fix(name string, valid []string) string {
	nearest, near := Nearest(name, valid)
	switch {
	case near:
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(valid) == 0:
		return "there are none"
	case len(valid) > mostListed && nearest != "":
		return fmt.Sprintf("the nearest of %d is %q", len(valid), nearest)
	}
	return "choose from " + strings.Join(valid[:min(len(valid), mostListed)], ", ")
}
