package main

import (
	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// joinFlags gives a command the flags that describe a join. Load does not touch the
// network, and its join has an AppID.
func joinFlags(cmd *cobra.Command) (load func() (*spec.Join, error)) {
	var given spec.Flags
	flags := cmd.Flags()
	flags.StringVarP(&given.File, "file", "f", "", "a YAML `file` that describes the join, or - for standard input")
	flags.StringVar(&given.Parent, "parent", "", "the `topic` whose rows get the others")
	flags.StringVar(&given.Child, "child", "", "the `topic` whose rows are nested")
	// Not StringSlice, whose CSV rules would clash with a path's own escapes.
	flags.StringArrayVar(&given.On, "on", nil, "the child's `fields` that hold its parent's key, such as order_id, order.id or '$key.order_id'")
	flags.StringVar(&given.As, "as", "", "the parent's `field` that gets the children")
	flags.StringVar(&given.To, "to", "", "the `topic` of the output")
	flags.StringVar(&given.AppID, "app-id", "", "the `id` of the join's group and internal topics (default weir-join-TO)")
	flags.StringArrayVar(&given.Fields, "fields", nil, "the child's `fields` to keep (default all)")
	flags.StringVar(&given.Where, "where", "", "a `condition` that a child must meet, such as 'quantity > 0'")
	flags.StringArrayVar(&given.OrderBy, "order-by", nil, "the `fields` to sort the children by; -name is descending")
	flags.StringArrayVar(&given.ID, "id", nil, "the `fields` by which verify tells one nested child from another")
	flags.StringVar(&given.Format, "format", "", "the `format` of both topics' values: avro or json (default: find out)")
	flags.StringVar(&given.KeyFormat, "key-format", "", "the `format` of both topics' keys: string, int or long (default: Avro, JSON or text, as each key shows)")

	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
	completeWith(cmd, "format", "avro", "json")
	completeWith(cmd, "key-format", spec.KeyFormats...)

	return func() (*spec.Join, error) {
		join, err := given.Join()
		if err != nil {
			return nil, callError{err}
		}
		return join, nil
	}
}
