package main

import (
	"context"
	"fmt"
	"io"
)

// compare runs every contender on every workload.
func compare(ctx context.Context, c *cluster, contenders []contender, o options, results, progress io.Writer) error {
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
