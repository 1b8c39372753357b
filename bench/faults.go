package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/bench/internal/faults"
)

const (
	maxSeeds  = 100_000
	maxFaults = 1000
)

func parseFaults(args []string, help io.Writer) (command, error) {
	flags := newFlags(help, "Injects faults into an app on three local brokers, and checks all that it commits.\n"+
		"It needs Java 17+ and Maven.\n\nUsage: go run ./bench faults [flags]")
	ranges := flags.StringSlice("seeds", []string{"1-10"}, "the seeds, as a `list` of numbers and ranges")
	length := flags.Int("faults", 20, "faults for each seed; the first 15 are one of each kind")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	seeds, err := parseSeeds(*ranges)
	switch {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case *length < 1 || *length > maxFaults:
		return nil, fmt.Errorf("--faults is %d; give 1 to %d, and more seeds for a longer run", *length, maxFaults)
	}
	return func(ctx context.Context, results, progress io.Writer) error {
		return faults.Run(ctx, seeds, *length, results, progress)
	}, nil
}

func parseSeeds(ranges []string) (seeds []uint64, err error) {
	for _, text := range ranges {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || lastErr != nil || last < first || last-first >= maxSeeds {
			return nil, fmt.Errorf("--seeds %q is not a seed or a range of up to %d; write it as 7 or 1-10", text, maxSeeds)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	if len(seeds) == 0 {
		return nil, errors.New("--seeds is empty; write it as 7 or 1-10")
	}
	return seeds, nil
}
