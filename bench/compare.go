package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
)

// compare runs every contender on every workload.
func compare(ctx context.Context, o options, results, progress io.Writer) error {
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

	machine := fmt.Sprintf("%d cores, %s/%s, %s", runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if len(peers) > 0 {
		java, err := javaVersion(ctx)
		if err != nil {
			return err
		}
		machine += ", " + java
	}
	fmt.Fprintf(results, "On %s; %s.\n", c.name, machine)

	failed := 0
	for _, name := range o.workloads {
		spec := o.spec(name)
		table := make([]series, len(contenders))
		// In turn, so that a slow spell of the machine falls on all alike.
		for round := range o.runs {
			for i, who := range contenders {
				fmt.Fprintf(progress, "%s, %s, run %d of %d: ", name, who.name, round+1, o.runs)
				result, err := measure(ctx, c, who, spec, o)
				if err != nil {
					fmt.Fprintln(progress, "stopped")
					return err
				}
				fmt.Fprintln(progress, result)
				table[i].contender = who
				table[i].runs = append(table[i].runs, result)
				if result.failure != nil {
					failed++
				}
			}
		}
		printResults(results, name, spec, table)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d runs failed", failed, len(o.workloads)*o.runs*len(contenders))
	}
	return nil
}
