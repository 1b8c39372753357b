package main

import (
	"context"
	"fmt"
	"io"
	"os"
)

// A contest measures contenders on one cluster.
type contest func(ctx context.Context, c *cluster, contenders []contender, o options, results, progress io.Writer) error

// with returns the command that builds the contenders, opens the cluster, and holds the contest.
func (hold contest) with(o options) command {
	return func(ctx context.Context, results, progress io.Writer) error {
		dir, err := os.MkdirTemp("", "weir-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		contenders, err := programContenders(ctx, o, dir)
		if err != nil {
			return err
		}
		peers, err := peerContenders(ctx, o, dir)
		if err != nil {
			return err
		}
		contenders = append(contenders, peers...)
		c, err := openCluster(ctx, o)
		if err != nil {
			return err
		}
		defer c.close()

		if c.machine, err = describeMachine(ctx, len(peers) > 0); err != nil {
			return err
		}
		fmt.Fprintf(results, "On %s; %s.\n", c.name, c.machine)
		return hold(ctx, c, contenders, o, results, progress)
	}
}
