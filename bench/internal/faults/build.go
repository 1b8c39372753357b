package faults

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/weirstreams/weir/internal/checkout"
)

// buildInstance compiles the program under test into dir.
func buildInstance(ctx context.Context, dir string, flags ...string) (string, error) {
	root, err := checkout.Root()
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "instance")
	args := slices.Concat([]string{"build", "-C", root, "-o", program}, flags, []string{"./bench/internal/faults/instance"})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building bench/internal/faults/instance: %w\n%s", err, out)
	}
	return program, nil
}
