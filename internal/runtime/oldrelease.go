package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
)

// expiryMargin is how long after its session's end a member may still be listed.
const expiryMargin = 2 * time.Second

var errRebalancing = errors.New("the group is rebalancing, and shows its members' releases only once that is over")

// refuseOldInstances is for an app that goes by event time, which cannot share its
// group with a release that has no watermarks: that one writes none, so time would
// stand still, and it cannot read the repartition records or checkpoints of this one.
//
// A stopped instance stays in the group until its session times out, and looks just
// like one that runs. So only one that outlasts a session is refused.
//
// Upgraded says that an instance has passed this check before. A rebalance, which
// hides the members' releases, is then not waited out: it may itself be waiting for
// this instance, as it is whenever named instances restart together.
func refuseOldInstances(ctx context.Context, e *env, upgraded bool) error {
	session, _ := e.client.OptValue(kgo.SessionTimeout).(time.Duration)
	deadline := time.Now().Add(session + expiryMargin)
	return e.retry(ctx, "the instances of an older release to leave the group", func(ctx context.Context) error {
		overdue := time.Now().After(deadline)
		old, err := oldInstances(ctx, e.client, e.AppID, e.id)
		switch {
		case upgraded && errors.Is(err, errRebalancing):
			return nil
		case err != nil || len(old) == 0:
			return err
		case !overdue:
			return retry.Later(fmt.Errorf("%q are in it; any that have stopped leave within the session timeout of %v", old, session))
		}
		return fmt.Errorf("%w: the instances %q of app %q run an older release of weir, without watermarks, and in an app that goes by event time the two cannot run side by side\n"+
			"Stop them all, and then start the new release; their state is kept. If they have stopped, start again once their session has timed out",
			plan.ErrIncompatible, old, e.AppID)
	})
}

// awaitOldInstances is for the manifest's first version, under which they would go on as before. It
// waits out no rebalance, which may be waiting for this instance.
func awaitOldInstances(ctx context.Context, e *env) error {
	old, err := oldInstances(ctx, e.client, e.AppID, e.id)
	switch {
	case errors.Is(err, errRebalancing):
		return nil
	case len(old) > 0:
		return &displacedError{old}
	}
	return err
}

// oldInstances names the group's members that know no watermarks. It leaves out self,
// whose place this instance takes when it joins.
func oldInstances(ctx context.Context, client *kgo.Client, appID, self string) (old []string, err error) {
	group, err := kafka.DescribeGroup(ctx, client, appID)
	if err != nil {
		return nil, err
	}
	for _, member := range group.Members {
		id := *cmp.Or(member.InstanceID, &member.MemberID)
		switch {
		case id == self:
		case group.State != "Stable":
			return nil, retry.Later(errRebalancing)
		case lacksWatermarks(member.ProtocolMetadata):
			old = append(old, id)
		}
	}
	slices.Sort(old)
	return old, nil
}

// lacksWatermarks is false for a member that is not weir's, which the join reports.
func lacksWatermarks(metadata []byte) bool {
	a, ok := parseSubscription(metadata)
	return ok && a.Format == 1 && !a.Watermarks
}
