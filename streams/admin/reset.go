package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// ErrRunning is wrapped by the refusal of PlanReset and Reset while an app's group has
// members, or one of its transactions is open.
var ErrRunning = errors.New("the app is running")

// A ResetPlan is what a reset would do.
type ResetPlan struct {
	AppID string `json:"appId"` // and the group, which is deleted

	// Delete has the internal topics that the manifest lists and that exist, and last the meta topic.
	Delete []string `json:"delete"`

	// Subjects has those of the internal topics, which are soft-deleted. It needs Config.Registry.
	Subjects []string `json:"subjects"`

	// Keep has the manifest's other topics: inputs, outputs and dead letters.
	Keep []string `json:"keep"`

	// Warnings say how the app's next run may differ from a first one.
	Warnings []string `json:"warnings"`

	manifest string // its id, which no later run of the app shares
}

// PlanReset returns what Reset would delete of a weir app, and changes nothing.
func (c *Client) PlanReset(ctx context.Context, appID string) (*ResetPlan, error) {
	ctx = withRetryBudget(ctx)
	cluster, err := readCluster(ctx, c.conn)
	if err != nil {
		return nil, err
	}
	a, err := openApp(ctx, cluster, appID)
	switch {
	case err != nil:
		return nil, err
	case a.hidden != nil:
		return nil, a.hidden
	case a.engine == EngineKafkaStreams:
		return nil, fmt.Errorf("app %q seems to be of Kafka Streams, and has no manifest that lists its topics; use kafka-streams-application-reset.sh, "+
			"with --internal-topics so that it spares the apps whose ids start alike", appID)
	case a.engine != EngineWeir:
		return nil, fmt.Errorf("%q is not a weir app, and has no manifest that lists its topics; delete them and its group with Kafka's own tools", appID)
	case a.metaLoss != nil:
		return nil, fmt.Errorf("nothing says which topics are those of app %q, as %w; run under a new AppID and with new output topics, or delete its topics, outputs and group by hand", appID, a.metaLoss)
	}
	if err := checkStopped(ctx, cluster, a); err != nil {
		return nil, err
	}
	plan := &ResetPlan{AppID: appID, Keep: []string{}, Warnings: []string{}, manifest: a.meta.Manifest.ID}
	for _, topic := range sortedKeys(a.roles) {
		if err := planTopic(ctx, cluster, a, topic, plan); err != nil {
			return nil, fmt.Errorf("cannot reset app %q: %w", appID, err)
		}
	}
	plan.Delete = append(plan.Delete, meta.Topic(appID))
	// Those that are gone count too, as a reset may have been cut short.
	own := slices.DeleteFunc(sortedKeys(a.roles), func(topic string) bool {
		return !a.roles[topic].internal() || a.roles[topic] == RoleMeta || slices.Contains(plan.Keep, topic)
	})
	subjects, err := subjectsOf(cluster, c.registry, appID, own)
	if err != nil {
		return nil, fmt.Errorf("cannot reset app %q: %w", appID, err)
	}
	plan.Subjects = orEmpty(subjects)
	if len(a.named(RoleTableOutput))+len(a.named(RoleOther)) > 0 {
		plan.Warnings = append(plan.Warnings, "The outputs keep their records. The next run writes a stream's again, and leaves any row of a table that it no longer derives. For a right result, delete them too.")
	}
	return plan, nil
}

func planTopic(ctx context.Context, c *cluster, a *app, topic string, plan *ResetPlan) error {
	role := a.roles[topic]
	switch {
	case role == RoleMeta:
		return nil
	case !c.has(topic) && role.internal():
		// One that is hidden, or was made just now, would be left behind.
		absent, err := c.absent(ctx, topic)
		if err == nil && !absent {
			err = fmt.Errorf("topic %q has just appeared; try again", topic)
		}
		return err
	case role.internal():
		return planInternal(ctx, c, a, topic, plan)
	}
	plan.Keep = append(plan.Keep, topic)
	if !c.has(topic) || !slices.Contains(a.meta.Manifest.Inputs, topic) {
		return nil
	}
	starts, err := c.list(ctx, kafka.LogStart, topic)
	if starts.sum() > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("Input %q no longer has its first %s, so what was derived from those cannot be built again.", topic, count(starts.sum(), "offset")))
	}
	return err
}

// planInternal spares or refuses a topic that has the name of one of the app's and may be another's.
// App "orders" with store "eu-totals" and app "orders-eu" with store "totals" name the same one.
func planInternal(ctx context.Context, c *cluster, a *app, topic string, plan *ResetPlan) error {
	others, err := listedBy(ctx, c, topic)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(id string) bool { return id == a.id })
	switch replaced := c.replaced(a, topic); {
	case len(others) > 0 && replaced:
		plan.Keep = append(plan.Keep, topic)
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("Topic %q now belongs to app %q. Rename its step before the next run.", topic, others[0]))
		return nil
	case len(others) > 0:
		return fmt.Errorf("topic %q is also an internal topic of app %q; run this app under a new AppID and with new output topics instead", topic, others[0])
	case replaced:
		ends, err := c.list(ctx, kafka.HighWatermark, topic)
		if err != nil {
			return err
		}
		if ends.sum() > 0 {
			return fmt.Errorf("topic %q is not the one of that name that the manifest lists, and has been written to; if no other program uses it, run this and try again:\n  %s",
				topic, c.command("kafka-topics.sh", "--delete", "--topic", topic))
		}
	}
	plan.Delete = append(plan.Delete, topic)
	return nil
}

// checkStopped never expels a member, as nothing tells a static one that has stopped from one that lives.
func checkStopped(ctx context.Context, c *cluster, a *app) error {
	if len(a.group.members) > 0 {
		var members []string
		for _, m := range a.group.members {
			members = append(members, cmp.Or(m.InstanceID, m.ID)+" on "+strings.TrimPrefix(m.Host, "/"))
		}
		return fmt.Errorf("%w: group %q has %s (%s); stop every instance. One that was killed or has an InstanceID stays a member until its session times out, by default after 10 s",
			ErrRunning, a.id, count(len(members), "member"), strings.Join(members, ", "))
	}
	// An instance that has dropped out of the group may still commit, and its offsets would bring the group back.
	const fix = "wait until it times out, by default within 20 s of the instance's end"
	transactions, err := ask(ctx, func() (kadm.ListedTransactions, error) {
		return c.admin.ListTransactions(ctx, nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
	})
	if err != nil {
		return fmt.Errorf("cannot list the open transactions: %w", err)
	}
	for _, id := range transactions.TransactionalIDs() {
		if strings.HasPrefix(id, a.id+"/") {
			return fmt.Errorf("%w: its transaction %q is open; %s", ErrRunning, id, fix)
		}
	}
	// That list hides the ids that the principal may not describe, but each transaction writes a checkpoint.
	open, err := c.openTransactions(ctx, meta.Topic(a.id))
	if len(open) > 0 {
		return fmt.Errorf("%w: a transaction is open on topic %q; %s", ErrRunning, meta.Topic(a.id), fix)
	}
	return err
}

// Reset carries out a plan from PlanReset, unless the app has changed since. The app
// then reads its inputs from their start, and drops what its state directories hold.
//
// The meta topic goes last, so a reset that is cut short can be planned and run again.
// Until then the app refuses to start on what is left.
func (c *Client) Reset(ctx context.Context, plan *ResetPlan) error {
	if plan == nil || plan.manifest == "" {
		return errors.New("the plan does not come from PlanReset; call that first")
	}
	ctx = withRetryBudget(ctx)
	now, err := c.PlanReset(ctx, plan.AppID)
	if err != nil {
		return err
	}
	if now.manifest != plan.manifest || !slices.Equal(now.Delete, plan.Delete) || !slices.Equal(now.Subjects, plan.Subjects) {
		return fmt.Errorf("app %q has changed since the reset was planned, and nothing was deleted; plan it again", plan.AppID)
	}
	if err := c.conn.checkMayDelete(ctx, now.Delete); err != nil {
		return fmt.Errorf("nothing was deleted, as %w", err)
	}
	// Subjects go first, since the app can run without them if the registry refuses one.
	for _, subject := range now.Subjects {
		if err := c.registry.Delete(subject); err != nil {
			return fmt.Errorf("the app's group and topics were not deleted, as this failed: %w", err)
		}
	}
	// The broker refuses to delete a group with members, which closes the gap since the check.
	if err := c.conn.deleteGroup(ctx, plan.AppID); err != nil {
		return err
	}
	for _, topic := range now.Delete {
		if topic == meta.Topic(plan.AppID) {
			// An instance may have started meanwhile. With offsets and no manifest, it could neither start nor be reset.
			err = c.conn.deleteGroup(ctx, plan.AppID)
		}
		if err == nil {
			err = c.conn.deleteTopic(ctx, topic)
		}
		if err != nil {
			return fmt.Errorf("%w\nThe reset is not complete; run it again before the app starts", err)
		}
	}
	return nil
}

// subjectsOf returns the subjects that weir may have made for an app's internal topics.
//
// A strategy that goes by topics names a subject "<topic>-<word>", where the word is "key",
// "value" or a record's name. None has a hyphen, so a subject shows its topic exactly, and
// one that only starts like the app's is never taken. A subject that goes by the record's
// name alone is shared with other topics, and stays.
func subjectsOf(c *cluster, registry *schemaregistry.Client, appID string, topics []string) ([]string, error) {
	if registry == nil || !registry.AutoRegisters() {
		return nil, nil
	}
	subjects, err := registry.Subjects(appID + "-")
	if err != nil {
		return nil, fmt.Errorf("cannot find the subjects of its internal topics: %w", err)
	}
	return slices.DeleteFunc(subjects, func(subject string) bool {
		topic := subject[:strings.LastIndexByte(subject, '-')]
		if slices.Contains(topics, topic) {
			return false
		}
		// The two sides of a join of streams share a changelog, and have a subject each.
		return c.has(topic) || !slices.ContainsFunc(topics, func(own string) bool { return topic == own+"-left" || topic == own+"-right" })
	}), nil
}
