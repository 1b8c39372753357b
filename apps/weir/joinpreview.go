package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/apps/weir/internal/nest"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/streams"
)

// A dryRun has either a Release, or the reason why the join would not start.
type dryRun struct {
	*nest.Preview
	Release *streams.ReleasePlan `json:"release,omitempty"`
	Refusal string               `json:"refusal,omitempty"`
}

// previewJoin fails if the join would be refused, unless that is for want of ACLs, as one who
// tries a file out may not be the principal that runs it.
func previewJoin(ctx context.Context, out io.Writer, cluster *record.Cluster, join *spec.Join, c connection, options *appOptions, log *slog.Logger, asJSON bool) error {
	prepared, err := nest.Prepare(ctx, cluster, join, options.generation(), nest.ToPreview, log)
	if err != nil {
		return blameCall(err)
	}
	steps, err := prepared.Topology()
	if err != nil {
		return blameCall(err)
	}
	app, err := options.newApp(steps, join.AppID, c, log)
	if err != nil {
		return err
	}
	var report dryRun
	bar := newProgress("records read", -1)
	report.Preview, err = prepared.Preview(ctx, cluster, options.config.OnFailure, func() { _ = bar.Add(1) })
	_ = bar.Finish()
	if err != nil {
		return err
	}
	release, refusal := app.Plan(ctx)
	if refusal == nil {
		report.Release = &release
	} else {
		report.Refusal = appError{refusal}.Error()
	}
	if asJSON {
		err = printJSON(out, report)
	} else {
		err = printDryRun(out, join.AppID, report)
	}
	denied := errors.Is(refusal, kerr.TopicAuthorizationFailed) || errors.Is(refusal, kerr.GroupAuthorizationFailed)
	if err == nil && refusal != nil && !denied {
		return errFinding
	}
	return err
}

func printDryRun(out io.Writer, appID string, preview dryRun) (err error) {
	fmt.Fprintf(out, "App %s would write to %s (%s):\n", appID, preview.To, preview.Format)
	for _, step := range preview.Steps {
		fmt.Fprintln(out, " ", step)
	}
	if preview.Schema != nil {
		fmt.Fprintln(out, "\nThe output's schema:")
		err = printJSON(out, preview.Schema)
	}
	for _, family := range preview.Families {
		fmt.Fprintf(out, "\nKey %s:\n", family.Key)
		err = errors.Join(err, printJSON(out, family.Value))
	}
	for _, topic := range preview.Partial {
		fmt.Fprintf(out, "\nThese families are from only the first %d records of %s.\n", nest.PreviewRecords, topic)
	}
	if preview.Skipped > 0 {
		fmt.Fprintf(out, "\nRecords that cannot be read or used, and were skipped: %d.\n", preview.Skipped)
	}
	if preview.Release != nil {
		fmt.Fprintln(out, "\nAt its start:\n ", strings.ReplaceAll(preview.Release.String(), "\n", "\n  "))
	} else {
		fmt.Fprintln(out, "\nIt would not start:\n ", strings.ReplaceAll(preview.Refusal, "\n", "\n  "))
	}
	fmt.Fprintln(out, "\nNothing was written.")
	return err
}
