package checkout

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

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
