package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/admin"
)

// adminFlags is connectionFlags for doctor and describe, which do not ask the registry.
func adminFlags(cmd *cobra.Command) (connect func() (*admin.Client, error)) {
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
	return admin.Connect(ctx, admin.Config{Brokers: c.Brokers, ClientOptions: options, Registry: c.registry})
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
