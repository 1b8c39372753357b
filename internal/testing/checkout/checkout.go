package checkout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "scripts", "kafka.pom.xml")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not inside a checkout of weir; change to one and run this again", start)
		}
	}
}

// Build compiles the program in a directory of the checkout, with more flags for go build.
// It is built as it ships, without cgo, with which Pebble would keep its memory off the heap.
func Build(ctx context.Context, dir, program string, flags ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-C", root, "-buildvcs=false", "-o", program}, flags, []string{"./" + dir})...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", dir, err, out)
	}
	return nil
}

// Script returns the command that runs one of those in scripts.
func Script(name string, args ...string) (*exec.Cmd, error) {
	root, err := Root()
	return exec.Command(filepath.Join(root, "scripts", name), args...), err
}

// Output runs a script, and returns what it printed.
func Output(name string, args ...string) (string, error) {
	script, err := Script(name, args...)
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	script.Stderr = &stderr
	out, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/%s: %w\n%s", name, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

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
