package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
)

// AuditOptions say what to audit. The zero value audits every app that the cluster shows.
type AuditOptions struct {
	// AppID names one app: the AppID of a weir app or a connector, Kafka Streams' application.id or goka's group.
	AppID string

	// Joins are the sets of topics whose equal keys must meet in one partition. They
	// take the place of those that the audit would infer, and need an AppID. If Joins
	// is empty and not nil, the app has none.
	Joins [][]string

	// HangingAfter is the age at which an open transaction counts as hanging. The
	// default is 15 minutes, the longest timeout that brokers allow by default.
	HangingAfter time.Duration

	// SampleTime and SampleBytes bound the reading of records, for each app. The
	// defaults are 10 s and 64 MiB. What they cut short is reported as unchecked, but for
	// a topic of which the search for split keys has read a part. That is in Assumed.
	SampleTime  time.Duration
	SampleBytes int64

	// Progress, if set, is called before each app with the number done and the total.
	Progress func(done, total int)
}

// An UnknownTopicError comes from Audit for a topic in AuditOptions.Joins that does not exist.
type UnknownTopicError struct {
	Topic string
	Known []string
}

func (e *UnknownTopicError) Error() string {
	return fmt.Sprintf("there is no topic %q on this cluster", e.Topic)
}

// Audit looks for what loses records, and writes nothing. A check that cannot be
// made is no error: the report names it, and does not pass.
func (c *Client) Audit(ctx context.Context, options AuditOptions) (*Report, error) {
	ctx = withRetryBudget(ctx)
	cluster, err := readCluster(ctx, c.conn)
	if err != nil {
		return nil, err
	}
	if err := options.check(ctx, cluster); err != nil {
		return nil, err
	}
	report := &Report{Apps: []AppReport{}, Strays: []string{}, Unchecked: []string{}}
	ids, open := []string{options.AppID}, openApp
	var failures []error
	if options.AppID == "" {
		var strays []string
		ids, strays, failures = discover(ctx, cluster)
		report.Strays, open = orEmpty(strays), identifyServing
	}
	for done, id := range ids {
		if options.Progress != nil {
			options.Progress(done, len(ids))
		}
		a, err := open(ctx, cluster, id)
		switch {
		case errors.As(err, new(*UnknownAppError)):
			return nil, err
		case err != nil:
			failures = append(failures, err)
		default:
			report.Apps = append(report.Apps, auditApp(ctx, cluster, a, options))
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	report.Unchecked = messages(failures)
	return report, nil
}

func (o *AuditOptions) check(ctx context.Context, c *cluster) error {
	switch {
	case o.HangingAfter < 0 || o.SampleTime < 0 || o.SampleBytes < 0:
		return errors.New("AuditOptions.HangingAfter, SampleTime or SampleBytes is negative; give a positive one, or 0 for the default")
	case o.Joins != nil && o.AppID == "":
		return errors.New("AuditOptions.Joins are those of one app; set AppID too")
	}
	for _, join := range o.Joins {
		if len(distinct(join)) < 2 {
			return fmt.Errorf("AuditOptions.Joins holds %q; a join has two topics or more", join)
		}
		for _, topic := range join {
			if absent, _ := c.absent(ctx, topic); absent { // a hidden one is for the report
				return &UnknownTopicError{Topic: topic, Known: c.topics.Names()}
			}
		}
	}
	o.HangingAfter = cmp.Or(o.HangingAfter, 15*time.Minute)
	o.SampleTime = cmp.Or(o.SampleTime, 10*time.Second)
	o.SampleBytes = cmp.Or(o.SampleBytes, 64<<20)
	return nil
}

// An audit is that of one app. Each check is a function that reads it and adds findings.
type audit struct {
	*cluster
	app     *app
	options AuditOptions

	present  []string // the app's topics that exist
	settings map[string]settings
	sampler  sampler

	nextGeneration int // the first that is free

	findings []Finding
	failures []error
}

func auditApp(ctx context.Context, c *cluster, app *app, options AuditOptions) AppReport {
	a := &audit{cluster: c, app: app, options: options, settings: map[string]settings{}}
	a.sampler = sampler{conn: c.conn, maxBytes: options.SampleBytes, maxTime: options.SampleTime}
	a.present = slices.DeleteFunc(sortedKeys(app.roles), func(topic string) bool { return !c.has(topic) || app.roles[topic] == RoleLeftover })
	a.failed("its internal topics", app.hidden)
	checkGenerations(ctx, a)
	checkIdentities(ctx, a)
	checkSettings(ctx, a)
	checkReplication(a)
	checkGaps(ctx, a)
	checkTransactions(ctx, a)
	checkSource(a)
	checkSink(ctx, a)
	if !app.engine.isConnector() {
		checkJoins(ctx, a)
		checkSplitKeys(ctx, a)
	}

	order := []Severity{SeverityLost, SeverityAtRisk, SeverityNote}
	slices.SortStableFunc(a.findings, func(x, y Finding) int { return slices.Index(order, x.Severity) - slices.Index(order, y.Severity) })
	return AppReport{
		AppID: app.name, Engine: app.engine, Topics: orEmpty(a.present),
		Findings: orEmpty(a.findings), Assumed: orEmpty(app.assumed), Unchecked: messages(a.failures),
	}
}

func (a *audit) find(f Finding) { a.findings = append(a.findings, f) }

// failed notes what an error, if there is one, leaves unchecked.
func (a *audit) failed(what string, err error) bool {
	if err != nil {
		a.failures = append(a.failures, fmt.Errorf("%s: %w", what, err))
	}
	return err != nil
}

const freshOutputs = "Delete its outputs first, or give it new ones, as rows that no longer belong would stay there."

// checkGenerations says what the audit leaves out.
func checkGenerations(ctx context.Context, a *audit) {
	a.nextGeneration = generationOf(a.app.id) + 1
	building, err := a.building(ctx, a.app)
	a.failed("its other generations", err)
	for _, later := range building {
		a.nextGeneration = max(a.nextGeneration, generationOf(later.id)+1)
		a.app.assume("Generation %d, which is building, is sound. To have it checked, give %q as the app id.", generationOf(later.id), later.id)
	}
}

func (a *audit) higherGeneration() string {
	deploy := "Deploy the app"
	if !a.app.repairsItself() {
		deploy = "Upgrade weir, and deploy the app"
	}
	return fmt.Sprintf("%s with Config.Generation (--generation) at %d. That builds everything again from what the inputs still hold, and deletes the rows that no longer belong.", deploy, a.nextGeneration)
}

// startOver ends a finding of which only a rebuild from the inputs is the cure.
func (a *audit) startOver(f Finding) Finding {
	f.Advice = "Stop the app and build its state again from the inputs, if they still hold everything. " + freshOutputs
	switch {
	case a.app.sink != nil:
		return a.resetSink(f)
	case a.app.engine == EngineWeir && a.app.metaLoss == nil:
		f.Advice = a.higherGeneration()
	case a.app.engine == EngineWeir:
		f.Advice = "Run " + task.UnderNewAppID + "."
	case a.app.engine == EngineKafkaStreams:
		f.Advice += " Delete its state directories too. Try this with --dry-run first."
		arguments := []string{"--application-id", a.app.id, "--input-topics", commas(a.app.named(RoleInput))}
		// Unless it is given the topics, the tool goes by the prefix, and takes "orders-eu" along with "orders".
		if own := slices.DeleteFunc(slices.Clone(a.present), func(topic string) bool { return !a.app.roles[topic].internal() }); len(own) > 0 {
			arguments = append(arguments, "--internal-topics", commas(own))
		} else {
			f.Advice += " It may take the topics of apps with a longer id."
		}
		f.Command = a.command("kafka-streams-application-reset.sh", arguments...)
	default:
		f.Advice = "Run under a new id, which builds everything again from the inputs, if they still hold everything. " + freshOutputs
	}
	return f
}

func messages(errs []error) []string {
	all := []string{}
	for _, err := range errs {
		if !slices.Contains(all, err.Error()) {
			all = append(all, err.Error())
		}
	}
	return all
}

// byHand ends a finding that a change of settings cures, at a cost that the user must weigh.
func (a *audit) byHand(f Finding, topic string, change map[string]string) Finding {
	f.Topics, f.Command = []string{topic}, kafka.AlterCommand(a.broker, topic, change)
	return f
}

func (a *audit) fixable(f Finding, topic string, change map[string]string) Finding {
	f = a.byHand(f, topic, change)
	f.Fixable, f.fix = true, &fix{topic: topic, change: change}
	if f.Check == CheckBriefTombstones && a.app.meta.Manifest != nil {
		f.fix.metaTopic = meta.Topic(a.app.id)
		f.Advice = "If you run this by hand while no instance has seen the setting, also delete the app's state directories."
	}
	return f
}

// Fix applies a finding that is Fixable, and returns once the cluster shows the
// change. The finding must come from Audit, not from a copy in JSON.
func (c *Client) Fix(ctx context.Context, finding Finding) error {
	r := finding.fix
	if r == nil {
		return errors.New("the finding has no safe fix, or does not come from Audit; follow its Advice and Command")
	}
	ctx, cancel := context.WithTimeout(withRetryBudget(ctx), propagationTimeout)
	defer cancel()
	if r.metaTopic != "" {
		// Once the setting is right, nothing else tells the app that its disks may have missed deletions.
		record := meta.RetentionGap{ID: rand.Text(), Changelog: r.topic}.Record(r.metaTopic)
		if err := c.conn.client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("cannot tell the app that changelog %q kept its tombstones too briefly: %w", r.topic, needs(err, "Write", "topic", r.metaTopic))
		}
	}
	err := retrying(ctx, func() error { return kafka.AlterConfig(ctx, c.conn.client, r.topic, r.change) })
	if err != nil {
		return fmt.Errorf("cannot alter topic %q: %w", r.topic, needs(err, "AlterConfigs", "topic", r.topic))
	}
	return await(ctx, fmt.Sprintf("the new settings of topic %q", r.topic), func() (bool, error) {
		now, err := c.conn.readSettings(ctx, r.topic)
		return now.show(r.change) == settings{TopicConfig: r.change}.show(r.change), err
	})
}
