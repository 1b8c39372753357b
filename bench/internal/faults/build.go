package faults

import (
	"context"
	"path/filepath"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// buildInstance compiles the program under test into dir.
func buildInstance(ctx context.Context, dir string, flags ...string) (string, error) {
	program := filepath.Join(dir, "instance")
	return program, checkout.Build(ctx, "bench/internal/faults/instance", program, flags...)
}
