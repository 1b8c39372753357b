package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/monitor"
)

// connectorOptions are those of a command that runs a source or a sink.
type connectorOptions struct {
	dsn     func() (string, error)
	http    string
	config  connect.Config
	asJSON  *bool
	connect func() (connection, error)
}

// connectorFlags adds the flags that all connectors take. The help calls the default app id defaultID.
func connectorFlags(cmd *cobra.Command, defaultID string) *connectorOptions {
	o, flags := &connectorOptions{}, cmd.Flags()
	flags.SortFlags = false
	o.dsn, o.connect = dsnFlag(cmd), connectionFlags(cmd)
	flags.StringVar(&o.config.AppID, "app-id", "", "the `id` under which progress is kept (default "+defaultID+")")
	flags.StringVar(&o.config.DeadLetterTopic, "dead-letter-topic", "", "send rows that cannot be delivered to this `topic`, and go on")
	flags.IntVar(&o.config.ReplicationFactor, "replication-factor", 0, "of the topics that it creates (default the broker's)")
	flags.StringVar(&o.http, "http", "", "serve probes, metrics and a status page at `host:port`")
	o.asJSON = jsonFlag(cmd)
	return o
}

func dsnFlag(cmd *cobra.Command) func() (string, error) {
	flag := cmd.Flags().String("dsn", "", "the database's `URL` (default $WEIR_DSN, which keeps a password off the command line)")
	return func() (string, error) {
		if dsn := cmp.Or(*flag, os.Getenv("WEIR_DSN")); dsn != "" {
			return dsn, nil
		}
		return "", wrongCall("no database is given; add --dsn URL, or set WEIR_DSN")
	}
}

// load returns the DSN and the settings. The default app id is made of some words.
func (o *connectorOptions) load(words ...string) (dsn string, config connect.Config, err error) {
	if dsn, err = o.dsn(); err != nil {
		return "", config, err
	}
	c, err := o.connect()
	if err != nil {
		return "", config, err
	}
	config = o.config
	config.AppID = cmp.Or(config.AppID, strings.Map(legalInID, strings.Join(words, "-")))
	config.Brokers, config.Registry, config.Logger = c.Brokers, c.registry, newLogger(*o.asJSON)
	config.ClientOptions, err = c.ClientOptions()
	return dsn, config, err
}

func legalInID(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
		return r
	}
	return '_'
}

// run makes a connector and runs it until ctx ends.
func (o *connectorOptions) run(ctx context.Context, config connect.Config, build func() (connect.Connector, error)) error {
	connector, err := build()
	if err != nil {
		return callError{appError{err}}
	}
	report := func(ctx context.Context) { logRows(ctx, connector, config) }
	return runWithStatus(ctx, connector.Run, report, o.http, func() (http.Handler, error) { return monitor.ConnectorHandler(connector) }, config.Logger)
}

// logRows tells of a connector's work until ctx ends, and is silent while there is none.
func logRows(ctx context.Context, connector connect.Connector, config connect.Config) {
	logged := map[string]int64{}
	for ticks := time.Tick(progressEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		status := connector.Status()
		for _, table := range status.Tables {
			if table.Rows != logged[table.Table] {
				logged[table.Table] = table.Rows
				log := config.Logger.With("table", table.Table, "state", table.State, "rows", table.Rows)
				if strings.HasSuffix(status.Kind, " sink") { // a source knows no lag
					log = log.With("lag", table.Lag)
				}
				log.Info("progress")
			}
		}
	}
}
