package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"regexp"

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

// settings returns the DSN and the Config. The default app id is made of name.
func (o *connectorOptions) settings(name string) (dsn string, config connect.Config, err error) {
	if dsn, err = o.dsn(); err != nil {
		return "", config, err
	}
	c, err := o.connect()
	if err != nil {
		return "", config, err
	}
	config = o.config
	config.AppID = cmp.Or(config.AppID, illegalInID.ReplaceAllString(name, "_"))
	config.Brokers, config.Registry, config.Logger = c.Brokers, c.registry, newLogger(*o.asJSON)
	config.ClientOptions, err = c.ClientOptions()
	return dsn, config, err
}

// run makes a connector and runs it until ctx ends.
func (o *connectorOptions) run(ctx context.Context, name string, build func(dsn string, config connect.Config) (connect.Connector, error)) error {
	dsn, config, err := o.settings(name)
	if err != nil {
		return err
	}
	log := config.Logger
	connector, err := build(dsn, config)
	if err != nil {
		return callError{appError{err}}
	}
	report := func(ctx context.Context) { logRows(ctx, connector, log) }
	return runWithStatus(ctx, connector.Run, report, o.http, func() (http.Handler, error) { return monitor.ConnectorHandler(connector) }, log)
}

var illegalInID = regexp.MustCompile(`[^a-zA-Z0-9.-]`)
