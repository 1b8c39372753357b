package admin

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// ReplayOptions say whose dead letters to replay, and how. Only AppID is required.
type ReplayOptions struct {
	AppID string

	// DryRun only counts the letters.
	DryRun bool

	// Undecided is for the letters of which nothing shows whether they are superseded.
	Undecided UndecidedAction

	// Progress, if set, is called with the report so far, about twice a second.
	Progress func(ReplayReport)
}

// An UndecidedAction is what a replay does with a letter that may have been superseded, as when the
// records that followed it have expired. As text it is "keep", "replay" or "skip".
type UndecidedAction string

// The actions.
const (
	KeepUndecided   UndecidedAction = ""       // it gets a new letter, for a later replay
	ReplayUndecided UndecidedAction = "replay" // which may take a row back to an older version
	SkipUndecided   UndecidedAction = "skip"   // it counts as superseded
)

// MarshalText implements [encoding.TextMarshaler].
func (a UndecidedAction) MarshalText() ([]byte, error) {
	switch a {
	case KeepUndecided:
		return []byte("keep"), nil
	case ReplayUndecided, SkipUndecided:
		return []byte(a), nil
	}
	return nil, fmt.Errorf("%q is no action for undecided letters; give KeepUndecided, ReplayUndecided or SkipUndecided", string(a))
}

// UnmarshalText implements [encoding.TextUnmarshaler], for flags and files.
func (a *UndecidedAction) UnmarshalText(text []byte) error {
	switch action := UndecidedAction(text); action {
	case "keep":
		*a = KeepUndecided
	case ReplayUndecided, SkipUndecided:
		*a = action
	default:
		return fmt.Errorf("%q is not one of keep, replay and skip", text)
	}
	return nil
}

// ReplayCounts say what has become of some dead letters. Each is in one count.
type ReplayCounts struct {
	Replayed   int64 `json:"replayed"`
	Superseded int64 `json:"superseded"` // by a later record of the key
	Failed     int64 `json:"failed"`     // again, so the failure policy has applied again
	Undecided  int64 `json:"undecided"`  // see [UndecidedAction]
	Duplicates int64 `json:"duplicates"` // of another letter for the same record
	NoRecord   int64 `json:"noRecord"`   // they hold none, as those of held keys and timers
}

// Plus returns the sum of two counts.
func (c ReplayCounts) Plus(d ReplayCounts) ReplayCounts {
	return ReplayCounts{
		c.Replayed + d.Replayed, c.Superseded + d.Superseded, c.Failed + d.Failed,
		c.Undecided + d.Undecided, c.Duplicates + d.Duplicates, c.NoRecord + d.NoRecord,
	}
}

// A ReplayReport is how a replay stands. Its counts are of committed work.
type ReplayReport struct {
	AppID string `json:"appId"`
	Topic string `json:"topic"` // of the dead letters

	// Letters counts those that hold a record and that no earlier replay has taken, by the
	// topic that the record was read from. Left counts those that this one has yet to take.
	Letters map[string]int64 `json:"letters"`
	Left    int64            `json:"left"`
	ReplayCounts

	// Waiting says that no instance runs. The replay goes on when one starts.
	Waiting bool `json:"waiting"`
}

// Replay gives a weir app its dead letters again, and returns once it has taken them or no instance
// runs. The app does the work, so that goes on if ctx ends. Each letter takes effect once,
// however often this is called. One of a table's row is skipped if a later record has replaced the row.
func (c *Client) Replay(ctx context.Context, options ReplayOptions) (*ReplayReport, error) {
	if _, err := options.Undecided.MarshalText(); err != nil {
		return nil, fmt.Errorf("ReplayOptions.Undecided: %w", err)
	}
	r, err := c.openReplay(withRetryBudget(ctx), options.AppID)
	if err != nil {
		return nil, err
	}
	if err := r.countLetters(ctx); err != nil {
		return nil, err
	}
	if options.DryRun || r.report.Left == 0 {
		return &r.report, nil
	}
	r.request.Undecided = task.UndecidedAction(options.Undecided)
	if err := c.conn.requestReplay(ctx, r.app.id, &r.request); err != nil {
		return nil, err
	}
	for {
		report, done, err := r.look(withRetryBudget(ctx))
		if err != nil || done || report.Waiting {
			return report, err
		}
		if options.Progress != nil {
			options.Progress(*report)
		}
		if err := retry.Sleep(ctx, 500*time.Millisecond); err != nil {
			return report, err
		}
	}
}

// CancelReplay has an app stop a replay within a few seconds, or not begin one that waits.
// The letters that it has not taken are left to the next.
func (c *Client) CancelReplay(ctx context.Context, appID string) error {
	ctx = withRetryBudget(ctx)
	_, a, err := c.openWeirApp(ctx, appID)
	if err != nil || a.meta.Replay == nil {
		return err
	}
	cancelled := *a.meta.Replay
	cancelled.ID, cancelled.Inputs = rand.Text(), nil
	return c.conn.requestReplay(ctx, a.id, &cancelled)
}

func (c *Client) openWeirApp(ctx context.Context, appID string) (*cluster, *app, error) {
	cluster, err := readCluster(ctx, c.conn)
	if err != nil {
		return nil, nil, err
	}
	a, err := openApp(ctx, cluster, appID)
	switch {
	case err != nil:
		return nil, nil, err
	case a.hidden != nil:
		return nil, nil, a.hidden
	case a.engine != EngineWeir:
		return nil, nil, fmt.Errorf("%q is not a weir app, and only one of those can be given its dead letters again", appID)
	case a.metaLoss != nil:
		return nil, nil, fmt.Errorf("nothing says which dead letters app %q has had, as %w", appID, a.metaLoss)
	}
	return cluster, a, nil
}

func (c *conn) requestReplay(ctx context.Context, appID string, request *task.ReplayRequest) error {
	topic := meta.Topic(appID)
	err := retrying(ctx, func() error { return c.client.ProduceSync(ctx, meta.ReplayRecord(topic, request)).FirstErr() })
	if err != nil {
		return fmt.Errorf("cannot write the request to topic %q: %w", topic, needs(err, "Write", "topic", topic))
	}
	return nil
}
