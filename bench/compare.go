package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// warmUpSize makes enough requests for the broker's JVM to compile the code that serves them.
const warmUpSize = 300_000

// compare runs every contender on every course.
func compare(ctx context.Context, c *cluster, contenders []contender, o options, results, progress io.Writer) error {
	began := time.Now()
	if o.warmUp && !c.embedded {
		if err := warmUp(ctx, c, entered(contenders, o.workloads[0])[0], o, progress); err != nil {
			return err
		}
	}
	var all []heat
	var saveErr error
	for _, name := range o.workloads {
		heats, err := runHeats(ctx, c, entered(contenders, name), name, o, progress)
		if err != nil {
			return err
		}
		for _, h := range heats {
			printHeat(results, h, o.measurement)
		}
		// After each workload, so that an interrupt does not lose those that are done.
		all = append(all, heats...)
		saveErr = save(all, c, o, began)
	}
	return errors.Join(saveErr, failures(all))
}

// warmUp keeps the broker's cold start from being charged to whoever runs first.
func warmUp(ctx context.Context, c *cluster, who contender, o options, progress io.Writer) error {
	name := o.workloads[0]
	o.measurement, o.events, o.keys = backlog, min(o.events, warmUpSize), min(o.keys, warmUpSize)
	if !isClickJob(name) {
		o.children = min(o.spec(name).Children, warmUpSize)
	}
	// A contender that fails here will do so again where it counts.
	_, err := measureAloud(ctx, c, who, o.course(name, o.partitions[0]), o, newMeter(progress, "warm-up, not counted"))
	return err
}

// runHeats returns one heat for each count of partitions.
func runHeats(ctx context.Context, c *cluster, contenders []contender, name string, o options, progress io.Writer) ([]heat, error) {
	heats := make([]heat, len(o.partitions))
	for i, partitions := range o.partitions {
		heats[i].course = o.course(name, partitions)
		for _, who := range contenders {
			heats[i].table = append(heats[i].table, series{contender: who})
		}
		if i > 0 {
			heats[i].first = &heats[0]
		}
	}
	// In turn, so that a slow spell of the machine falls on all alike.
	for round := range o.runs {
		for _, h := range heats {
			for i, who := range contenders {
				label := fmt.Sprintf("%s, %s, %s, run %d of %d", name, counted(h.partitions, "partition"), who.name, round+1, o.runs)
				result, err := measureAloud(ctx, c, who, h.course, o, newMeter(progress, label))
				if err != nil {
					return nil, err
				}
				h.table[i].runs = append(h.table[i].runs, result)
			}
		}
	}
	return heats, nil
}

func measureAloud(ctx context.Context, c *cluster, who contender, on course, o options, m *meter) (outcome, error) {
	result, err := measure(ctx, c, who, on, o, m)
	if err != nil {
		m.end("stopped")
		return result, err
	}
	m.end(result.describe(o.measurement.metrics))
	return result, nil
}

func save(heats []heat, c *cluster, o options, began time.Time) error {
	var err error
	if o.jsonPath != "" {
		var text []byte
		if text, err = newDocument(heats, c, o, began).encode(); err == nil {
			err = os.WriteFile(o.jsonPath, text, 0o666)
		}
	}
	if o.svgPath != "" {
		err = errors.Join(err, os.WriteFile(o.svgPath, chart(heats, o.measurement, c.machine.String()), 0o666))
	}
	return err
}

func failures(heats []heat) error {
	failed, all := 0, 0
	for _, h := range heats {
		for _, s := range h.table {
			failed, all = failed+s.failed(), all+len(s.runs)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d runs failed", failed, all)
	}
	return nil
}
