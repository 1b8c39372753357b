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
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/shell"
	"github.com/weirstreams/weir/internal/task"
)

// ErrRunning is wrapped by the refusal of PlanReset and Reset while an app's group has
// members, or one of its transactions is open.
var ErrRunning = errors.New("the app is running")

// A ResetPlan is what a reset would do.
type ResetPlan struct {
	AppID string `json:"appId"`

	// Generation is the one that is abandoned, or 0 if all are deleted. Resumes is one that
	// has begun to hand over to it, and may serve again, or 0.
	Generation int `json:"generation,omitempty"`
	Resumes    int `json:"resumes,omitempty"`

	// Groups are the consumer groups to delete, one for each generation.
	Groups []string `json:"groups"`

	// Delete has the internal topics that the manifests list and that exist, and last the meta topics.
	Delete []string `json:"delete"`

	// Subjects has those of the internal topics, which are soft-deleted. It needs Config.Registry.
	Subjects []string `json:"subjects"`

	// Keep has the manifest's other topics: inputs, outputs and dead letters.
	Keep []string `json:"keep"`

	// Warnings say how the app's next run may differ from a first one.
	Warnings []string `json:"warnings"`

	manifests []string // their ids, which no later run of the app shares
}

// PlanReset returns what Reset would delete of a weir app, which is every generation, and changes nothing.
func (c *Client) PlanReset(ctx context.Context, appID string) (*ResetPlan, error) {
	ctx = withRetryBudget(ctx)
	cluster, _, err := c.openToReset(ctx, appID)
	if err != nil {
		return nil, err
	}
	ids, err := cluster.generations(ctx, appID)
	if err != nil {
		return nil, err
	}
	var all []*app
	for _, id := range ids {
		a, err := identifyApp(ctx, cluster, id, true)
		switch {
		case err != nil:
			return nil, err
		case a.metaLoss == nil:
			all = append(all, a)
		case id == appID || a.group.state != "" || len(a.roles) > 0: // or else a reset that was cut short has deleted it
			return nil, fmt.Errorf("nothing says which topics are those of app %q, as %w; run %s, or delete its topics and group by hand", id, a.metaLoss, task.UnderNewAppID)
		}
	}
	p := &ResetPlan{AppID: appID}
	if err := c.planGenerations(ctx, cluster, p, all...); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, func(a *app) bool { return len(a.named(RoleTableOutput))+len(a.named(RoleOther)) > 0 }) {
		p.Warnings = append(p.Warnings, "The outputs keep their records, and the next run writes a stream's again. If a table's output has rows, start the app with "+
			"--existing-rows take-over (Config.ExistingRows), which deletes those that it no longer derives; with share, if it has other writers.")
	}
	return p, nil
}

// openToReset returns the generation that serves.
func (c *Client) openToReset(ctx context.Context, appID string) (*cluster, *app, error) {
	cluster, err := readCluster(ctx, c.conn)
	if err != nil {
		return nil, nil, err
	}
	a, err := openApp(ctx, cluster, appID)
	switch base := plan.BaseID(appID); {
	case err != nil:
	case a.hidden != nil:
		err = a.hidden
	case a.engine.isConnector():
		err = fmt.Errorf("%q is a connector (%s), which has no generations or internal topics; reset it with weir reset and no --generation, or with its package's ResetSource or ResetSink", appID, a.engine)
	case a.engine == EngineKafkaStreams:
		err = fmt.Errorf("app %q seems to be of Kafka Streams, and has no manifest that lists its topics; use kafka-streams-application-reset.sh, "+
			"with --internal-topics so that it spares the apps whose ids start alike", appID)
	case a.engine != EngineWeir:
		err = fmt.Errorf("%q is not a weir app, and has no manifest that lists its topics; delete them and its group with Kafka's own tools", appID)
	case base != appID && cluster.has(meta.Topic(base)):
		err = fmt.Errorf("%q is a generation of app %q; reset that app, or to abandon only this generation give --app-id %s --generation %d", appID, base, shell.Word(base), generationOf(appID))
	}
	return cluster, a, err
}

// planGenerations is given the first first. Its meta topic goes last, as it leads to the others.
func (c *Client) planGenerations(ctx context.Context, cluster *cluster, p *ResetPlan, all ...*app) error {
	var metas []string
	for _, a := range all {
		if err := checkStopped(ctx, cluster, a); err != nil {
			return err
		}
		if err := c.planGeneration(ctx, cluster, a, p); err != nil {
			return fmt.Errorf("cannot reset app %q: %w", p.AppID, err)
		}
		p.Groups, p.manifests = append(p.Groups, a.id), append(p.manifests, a.meta.Manifest.ID)
		metas = slices.Insert(metas, 0, meta.Topic(a.id))
	}
	p.Delete = append(p.Delete, metas...)
	p.Keep, p.Subjects, p.Warnings = orEmpty(distinct(p.Keep)), orEmpty(p.Subjects), orEmpty(distinct(p.Warnings))
	return nil
}

func (c *Client) planGeneration(ctx context.Context, cluster *cluster, a *app, p *ResetPlan) error {
	for _, topic := range sortedKeys(a.roles) {
		if err := planTopic(ctx, cluster, a, topic, p); err != nil {
			return err
		}
	}
	// Those that are gone count too, as a reset may have been cut short.
	own := slices.DeleteFunc(sortedKeys(a.roles), func(topic string) bool {
		return !a.roles[topic].internal() || a.roles[topic] == RoleMeta || slices.Contains(p.Keep, topic)
	})
	subjects, err := subjectsOf(cluster, c.registry, a.id, own)
	p.Subjects = append(p.Subjects, subjects...)
	return err
}

func planTopic(ctx context.Context, c *cluster, a *app, topic string, p *ResetPlan) error {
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
		return planInternal(ctx, c, a, topic, p)
	}
	p.Keep = append(p.Keep, topic)
	if !c.has(topic) || !slices.Contains(a.meta.Manifest.Inputs, topic) {
		return nil
	}
	starts, err := c.list(ctx, kafka.LogStart, topic)
	if starts.sum() > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Input %q no longer has its first %s, so what was derived from those cannot be built again.", topic, count(starts.sum(), "offset")))
	}
	return err
}

// planInternal spares or refuses a topic that has the name of one of the app's and may be another's.
// App "orders" with store "eu-totals" and app "orders-eu" with store "totals" name the same one.
func planInternal(ctx context.Context, c *cluster, a *app, topic string, p *ResetPlan) error {
	others, err := listedBy(ctx, c, topic)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(id string) bool { return id == a.id })
	switch replaced := c.replaced(a, topic); {
	case len(others) > 0 && replaced:
		p.Keep = append(p.Keep, topic)
		p.Warnings = append(p.Warnings, fmt.Sprintf("Topic %q now belongs to app %q. Rename its step before the next run.", topic, others[0]))
		return nil
	case len(others) > 0:
		return fmt.Errorf("topic %q is also an internal topic of app %q; run this app %s instead", topic, others[0], task.UnderNewAppID)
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
	p.Delete = append(p.Delete, topic)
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

// Reset carries out a plan from PlanReset or PlanAbandon, unless the app has changed since. What
// was deleted then reads its inputs from their start, and drops what its state directories hold.
//
// The meta topics go last, so a reset that is cut short can be planned and run again.
// Until then the app refuses to start on what is left.
func (c *Client) Reset(ctx context.Context, planned *ResetPlan) (err error) {
	if planned == nil || planned.manifests == nil {
		return errors.New("the plan does not come from PlanReset or PlanAbandon; call that first")
	}
	ctx = withRetryBudget(ctx)
	var now *ResetPlan
	if planned.Generation > 0 {
		now, err = c.PlanAbandon(ctx, planned.AppID, planned.Generation)
	} else {
		now, err = c.PlanReset(ctx, planned.AppID)
	}
	if err != nil {
		return err
	}
	if !slices.Equal(now.manifests, planned.manifests) || !slices.Equal(now.Delete, planned.Delete) || !slices.Equal(now.Subjects, planned.Subjects) {
		return fmt.Errorf("app %q has changed since the reset was planned, and nothing was deleted; plan it again", planned.AppID)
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
	for _, group := range now.Groups {
		if err := c.conn.deleteGroup(ctx, group); err != nil {
			return err
		}
	}
	if now.Resumes > 0 {
		if err := c.conn.withdrawHandover(ctx, plan.GenerationID(now.AppID, now.Resumes), now.Generation); err != nil {
			return fmt.Errorf("%w\nThe generation is not abandoned; run this again", err)
		}
	}
	for _, topic := range now.Delete {
		if group, isMeta := strings.CutSuffix(topic, meta.Topic("")); isMeta {
			// An instance may have started meanwhile. With offsets and no manifest, it could neither start nor be reset.
			err = c.conn.deleteGroup(ctx, group)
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
