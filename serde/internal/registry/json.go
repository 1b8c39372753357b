package registry

import (
	"encoding/json"
	"reflect"
	"strings"
)

// SameJSON reports whether two texts differ only in their spacing and the order of members.
func SameJSON(a, b string) bool {
	var trees [2]any
	for i, text := range []string{a, b} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&trees[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(trees[0], trees[1])
}
