package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/internal/suggest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

// A connection is what the connection flags say.
type connection struct {
	access.Settings
	registry *schemaregistry.Client // nil if none is given
	dsn      string                 // of a database in which to look for the sources' slots, or ""
}

// connectionFlags gives a command the flags of package access. Its help shows only the
// usual ones. Load does not touch the network.
func connectionFlags(cmd *cobra.Command) (load func() (connection, error)) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.SortFlags = false
	settings := access.Flags(all)
	all.VisitAll(func(f *pflag.Flag) {
		f.Hidden = !slices.Contains([]string{"brokers", "registry", "client-properties"}, f.Name)
	})
	all.Lookup("client-properties").Usage = "a Kafka client.properties `file`; for TLS and logins by flag, see \"weir help connection\""
	cmd.Flags().AddFlagSet(all)

	return func() (c connection, err error) {
		if c.Settings, err = settings(); err != nil {
			return c, callError{err}
		}
		if len(c.Brokers) == 0 {
			return c, wrongCall("no brokers are given; add --brokers host:port or --client-properties FILE, or set WEIR_BROKERS")
		}
		if c.Registry.URL != "" {
			c.registry, err = c.RegistryClient()
		}
		return c, err
	}
}

func connectionHelp() *cobra.Command {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	access.Flags(flags)
	return &cobra.Command{
		Use:   "connection",
		Short: "The flags and variables for brokers, the registry, TLS and logins",
		Long: `Every command that talks to a cluster takes these flags. Each has a variable, such as
WEIR_BROKERS or WEIR_SASL_PASSWORD_FILE; without _FILE it holds the content itself.
A flag wins over its variable, and that over the properties file.

` + flags.FlagUsages(),
	}
}

// adminFlags is connectionFlags for describe and replay, which do not ask the registry.
func adminFlags(cmd *cobra.Command) (open func() (*admin.Client, error)) {
	load := connectionFlags(cmd)
	cmd.Flags().Lookup("registry").Hidden = true
	return func() (*admin.Client, error) {
		c, err := load()
		if err != nil {
			return nil, err
		}
		return c.admin(cmd.Context())
	}
}

func (c connection) admin(ctx context.Context) (*admin.Client, error) {
	options, err := c.ClientOptions()
	if err != nil {
		return nil, callError{err}
	}
	return admin.Connect(ctx, admin.Config{Brokers: c.Brokers, ClientOptions: options, Registry: c.registry, DescribeSource: c.describeSource})
}

// connector returns the Config with which to look at a connector, or to reset one. Those report for themselves.
func (c connection) connector(appID string) (connect.Config, error) {
	options, err := c.ClientOptions()
	return connect.Config{AppID: appID, Brokers: c.Brokers, ClientOptions: options, Logger: slog.New(slog.DiscardHandler)}, err
}

func (c connection) describeSource(ctx context.Context, appID string) (*admin.Source, error) {
	config, err := c.connector(appID)
	if err != nil {
		return nil, err
	}
	d, err := postgres.DescribeSource(ctx, config)
	if errors.Is(err, postgres.ErrNoSource) { // its first transaction is open, or was aborted
		return &admin.Source{}, nil
	} else if err != nil {
		return nil, err
	}
	source := &admin.Source{Mode: string(d.Mode), Slot: d.Slot, Stopped: d.Stopped, Checkpoint: d.Checkpoint}
	if c.dsn != "" {
		gone, known, err := d.SlotIsGone(ctx, c.dsn)
		if err != nil {
			return nil, fmt.Errorf("cannot look for its slot in the database of --dsn or WEIR_DSN: %w", err)
		} else if known {
			source.SlotGone = &gone
		}
	}
	for _, t := range d.Tables {
		source.Tables = append(source.Tables, admin.SourceTable{Table: t.Table, Topic: t.Topic, State: string(t.State), Error: t.Error, Reload: t.Reload})
	}
	return source, nil
}

// suggestName makes a wrong call of an app or a topic that the cluster does not have.
func suggestName(err error) error {
	if unknown, ok := errors.AsType[*admin.UnknownAppError](err); ok {
		return wrongCall("%w; %s", err, suggest.Fix(unknown.AppID, unknown.Known))
	}
	if unknown, ok := errors.AsType[*admin.UnknownTopicError](err); ok {
		return wrongCall("%w; %s", err, suggest.Fix(unknown.Topic, unknown.Known))
	}
	return err
}

var errNoAppID = wrongCall("no app is given; add --app-id ID (weir doctor lists the apps on a cluster)")
