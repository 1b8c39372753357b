package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/internal/workload"
)

var (
	weirStyles = []string{"collect", "table", "stream"}
	peerStyles = []string{"table", "rows", "stream"}

	workloads = map[string]struct {
		spec     func(children int) workload.Spec
		children int
	}{
		"typical": {workload.Typical, 1_000_000},
		"skewed":  {workload.Skewed, 200_000},
	}
)

type options struct {
	workloads  []string
	children   int
	parents    int
	partitions int
	seed       uint64

	program      string
	programArgs  []string
	styles       []string
	topicConfigs []string

	peer        bool
	peerStyles  []string
	peerConfigs []string

	brokers  []string
	registry string

	runs     int
	patience patience

	recovery *recoveryOptions // nil unless that is what is measured
}

func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringSliceVar(&o.workloads, "workload", []string{"typical", "skewed"}, "typical has 10 children to a parent, skewed 5,000")
	flags.IntVar(&o.children, "children", 0, "number of children (default 1,000,000 for typical, 200,000 for skewed)")
	flags.IntVar(&o.parents, "parents", 0, "number of parents (default: by the workload)")
	flags.IntVar(&o.partitions, "partitions", 4, "partitions of each topic")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the generated records")
	flags.StringVar(&o.program, "program", "", "binary that takes the flags of apps/parentchild (default: build that one)")
	flags.StringSliceVar(&o.styles, "style", []string{"collect"}, `the program's styles: collect, table, stream; "" for the peer alone`)
	flags.StringArrayVar(&o.topicConfigs, "topic-config", nil, "`name=value`, a default for the internal topics of the program and the peer; repeatable")
	flags.BoolVar(&o.peer, "peer", false, "also run Kafka Streams; needs a JDK (17+, or JAVA_HOME) and Maven")
	flags.StringSliceVar(&o.peerStyles, "peer-style", []string{"table", "rows"}, "the peer's styles: table, rows, stream")
	flags.StringArrayVar(&o.peerConfigs, "peer-config", nil, "`name=value`, a Kafka Streams setting over the tuned ones; repeatable")
	flags.StringSliceVar(&o.brokers, "brokers", nil, "`host:port` list (default: the embedded broker, or with --peer a throwaway Apache Kafka)")
	flags.StringVar(&o.registry, "registry", "", "Schema Registry `URL` (default: one in process)")
	flags.IntVar(&o.runs, "runs", 1, "runs of each style; the median is shown")
	flags.DurationVar(&o.patience.settle, "settle", 10*time.Second, "silence after which wrong output is final, once all input is committed")
	flags.DurationVar(&o.patience.stall, "stall", time.Minute, "silence after which a run ends, though input is left")
	flags.Usage = func() {
		fmt.Fprintf(help, "Runs the parent-child job, checks every family, and reports speed, CPU and memory.\n\n"+
			"Usage: go run ./bench [flags] [-- more flags for the program]\n"+
			"       go run ./bench recovery [flags]    how soon it is back at work after a restart\n"+
			"       go run ./bench faults [flags]      whether it stays right under faults\n\n%s", flags.FlagUsages())
	}
	err := o.parse(flags, args)
	return o, err
}

func (o *options) parse(flags *pflag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if o.programArgs = flags.Args(); flags.NArg() > 0 && flags.ArgsLenAtDash() != 0 {
		return fmt.Errorf("%q is not a flag; what is meant for the program goes after --", flags.Arg(0))
	}
	if !o.peer {
		if flags.Changed("peer-style") || flags.Changed("peer-config") {
			return errors.New("--peer-style and --peer-config have no effect without the peer; add --peer")
		}
		o.peerStyles = nil
	}
	return o.validate()
}

func (o options) validate() error {
	err := errors.Join(
		oneOf("workload", o.workloads, []string{"typical", "skewed"}),
		oneOf("style", o.styles, weirStyles),
		oneOf("peer-style", o.peerStyles, peerStyles),
		settings("topic-config", o.topicConfigs),
		settings("peer-config", o.peerConfigs),
	)
	switch {
	case err != nil:
		return err
	case len(o.workloads) == 0 || len(o.styles)+len(o.peerStyles) == 0:
		return errors.New("there is nothing to run; give a --workload, and a --style or --peer")
	case o.runs < 1:
		return fmt.Errorf("--runs is %d; give 1 or more", o.runs)
	case o.partitions < 1:
		return fmt.Errorf("--partitions is %d; give 1 or more", o.partitions)
	case o.patience.settle <= 0 || o.patience.stall <= 0:
		return errors.New("--settle and --stall must be above zero; give a time such as 10s")
	}
	for _, name := range o.workloads {
		if err := o.spec(name).Validate(); err != nil {
			return err
		}
	}
	return nil
}

func oneOf(flag string, values, allowed []string) error {
	for _, value := range values {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("--%s %q is unknown; choose from %s", flag, value, strings.Join(allowed, ", "))
		}
	}
	return nil
}

func settings(flag string, values []string) error {
	for _, value := range values {
		if strings.Index(value, "=") < 1 {
			return fmt.Errorf("--%s %q is not a setting; write it as name=value", flag, value)
		}
	}
	return nil
}

func (o options) spec(name string) workload.Spec {
	children := o.children
	if children == 0 {
		children = workloads[name].children
	}
	spec := workloads[name].spec(children)
	if o.parents != 0 {
		spec.Parents = o.parents
	}
	spec.Seed = o.seed
	// The stream style cannot see a child leave, and a ratio needs one input for all.
	spec.InsertsAndEdits = slices.Contains(o.styles, "stream") || slices.Contains(o.peerStyles, "stream")
	return spec
}
