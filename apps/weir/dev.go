package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/embedded"
)

type devReport struct {
	Brokers  string `json:"brokers"`
	Registry string `json:"registry"`
	Dir      string `json:"dir,omitempty"`
}

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a Kafka broker and a Schema Registry on this machine",
		Long: `Run a Kafka broker and a Schema Registry on 127.0.0.1 until interrupted.

They are stand-ins that speak the real protocols, for trials and tests. They compact and
expire nothing, and the registry does not check that a new version is compatible.

With --dir, topics, groups, transactions and schemas are there again at the next start.
A kill -9 keeps all that was acknowledged, and aborts the open transactions; one whose
commit was under way may be committed in only some partitions. Records are not synced to
the disk, so a power failure can lose any of them.`,
		Example: `  weir dev
  weir dev --dir .weir-dev
  weir dev --port 0 --registry-port 0 --json`,
		Args: cobra.NoArgs,
	}
	var cfg embedded.Config
	cmd.Flags().IntVar(&cfg.BrokerPort, "port", 9092, "the broker's `port`, or 0 for a free one")
	cmd.Flags().IntVar(&cfg.RegistryPort, "registry-port", 8081, "the registry's `port`, or 0 for a free one")
	cmd.Flags().StringVar(&cfg.Dir, "dir", "", "a `directory` that keeps the data (default: memory only)")
	_ = cmd.MarkFlagDirname("dir") // fails only for a flag that does not exist
	asJSON := jsonFlag(cmd)

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		switch {
		case min(cfg.BrokerPort, cfg.RegistryPort) < 0 || max(cfg.BrokerPort, cfg.RegistryPort) > math.MaxUint16:
			return wrongCall("--port and --registry-port go from 0 to %d; give 0 for any free one", math.MaxUint16)
		case cfg.BrokerPort == cfg.RegistryPort && cfg.BrokerPort != 0:
			return wrongCall("--port and --registry-port are both %d; change one", cfg.BrokerPort)
		}
		cluster, err := embedded.Start(cfg)
		if err != nil {
			return devStartError(cfg, err)
		}
		defer cluster.Close()

		report := devReport{cluster.Brokers()[0], cluster.RegistryURL(), cfg.Dir}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.print(cmd.OutOrStdout())
		}
		if err == nil {
			<-cmd.Context().Done()
		}
		return err
	})
	return cmd
}

// devStartError names a flag where the library names a field.
func devStartError(cfg embedded.Config, err error) error {
	listening, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return err
	}
	what, flag, port := "broker", "--port", cfg.BrokerPort
	if address, ok := listening.Addr.(*net.TCPAddr); ok && address.Port != port {
		what, flag, port = "registry", "--registry-port", cfg.RegistryPort
	}
	return fmt.Errorf("the %s cannot have port %d: %w; stop what is using it, or give another with %s (0 picks a free one)", what, port, listening.Err, flag)
}

func (r devReport) print(out io.Writer) error {
	_, err := fmt.Fprintf(out, `Broker    %s
Registry  %s
Data      %s

Leave this running; Ctrl-C stops it. In another terminal:

export WEIR_BROKERS=%[1]s WEIR_REGISTRY=%[2]s
`, r.Brokers, r.Registry, cmp.Or(r.Dir, "in memory; --dir DIR would keep it"))
	return err
}
