package checkout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Patch plants a bug in one of weir's files, for one build. The product has no
// switch that turns a guarantee off.
type Patch struct{ File, Old, New string }

// Overlay writes the patched files to dir, and returns the flag that makes go build see them.
func Overlay(dir string, patches []Patch) (flag string, err error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	replaced := map[string]string{}
	for i, p := range patches {
		original := filepath.Join(root, p.File)
		text, err := os.ReadFile(cmp.Or(replaced[original], original))
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(text), p.Old); n != 1 {
			return "", fmt.Errorf("%s has %q %d times and not once; change the patch so that it plants the same bug", p.File, p.Old, n)
		}
		replaced[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replaced[original], []byte(strings.Replace(string(text), p.Old, p.New, 1)), 0o666); err != nil {
			return "", err
		}
	}
	listing, _ := json.Marshal(map[string]map[string]string{"Replace": replaced}) // strings always encode
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, listing, 0o666)
}
