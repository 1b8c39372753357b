package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/streams/connect"
)

// A Link holds a connector's Config, with the defaults filled in, and its status.
type Link struct {
	connect.Config

	mu      sync.Mutex
	started bool
	status  connect.Status
}

// New checks a Config. It does no I/O.
func New(c connect.Config, kind string, tables ...connect.TableStatus) (*Link, error) {
	l := &Link{Config: c, status: connect.Status{AppID: c.AppID, Kind: kind, NotReady: "it has not started", Tables: tables}}
	if err := l.check(); err != nil {
		return nil, err
	}
	l.Brokers, l.ClientOptions = slices.Clone(c.Brokers), slices.Clone(c.ClientOptions)
	l.StartTimeout = cmp.Or(c.StartTimeout, kafka.StartTimeout)
	l.Logger = cmp.Or(c.Logger, slog.Default()).With("app", c.AppID)
	for i := range tables {
		tables[i].State = connect.Starting
	}
	return l, nil
}

func (l *Link) check() error {
	var errs []error
	refuse := func(bad bool, format string, args ...any) {
		if bad {
			errs = append(errs, fmt.Errorf("Config."+format, args...))
		}
	}
	refuse(!plan.LegalName(l.AppID), "AppID is %q; it must be %s", l.AppID, plan.NameRule)
	refuse(l.DeadLetterTopic != "" && !plan.LegalName(l.DeadLetterTopic), "DeadLetterTopic is %q; it must be %s", l.DeadLetterTopic, plan.NameRule)
	refuse(l.ReplicationFactor < 0 || l.ReplicationFactor > math.MaxInt16,
		"ReplicationFactor is %d; give a number of replicas, or 0 for the broker's default", l.ReplicationFactor)
	refuse(l.StartTimeout < 0, "StartTimeout is %v; give a positive time, or 0 for the default", l.StartTimeout)
	return errors.Join(append(errs, l.clients().Check())...)
}

func (l *Link) clients() kafka.ClientConfig {
	return kafka.ClientConfig{AppID: l.AppID, Brokers: l.Brokers, ClientOptions: l.ClientOptions}
}

// Options are those for a Kafka client. It reads committed records, never skips a
// gap, and writes each record to the partition that the record names.
func (l *Link) Options(forced ...kgo.Opt) []kgo.Opt { return l.clients().Options(forced...) }

// Run is the whole of a connector's Run. It gives work a client for administration once
// a broker answers, and calls it again for as long as it returns an error that is
// marked by package retry. So work starts from what is stored, and leaves nothing running.
func (l *Link) Run(ctx context.Context, work func(context.Context, *kgo.Client) error) error {
	l.mu.Lock()
	again := l.started
	l.started = true
	l.mu.Unlock()
	if again {
		return errors.New("this connector has been run; make a new one")
	}
	err, why := acl.Explain(l.run(ctx, work), l.Brokers[0]), "it has stopped"
	if err != nil {
		why += ": " + err.Error()
	}
	l.Update(func(s *connect.Status) { s.Unhealthy = why })
	return err
}

// connect returns a client for administration once a broker answers.
func (l *Link) connect(ctx context.Context) (*kgo.Client, error) {
	client, err := kafka.NewClient(l.Options()...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.StartTimeout)
	defer cancel()
	err = retry.Do(ctx, l.Logger, "a broker", func(ctx context.Context) error { return kafka.Ping(ctx, client) })
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("cannot reach Kafka at %q: %w", l.Brokers, err)
	}
	return client, nil
}

func (l *Link) run(ctx context.Context, work func(context.Context, *kgo.Client) error) error {
	client, err := l.connect(ctx)
	if err != nil && ctx.Err() != nil {
		return nil // it was told to stop
	} else if err != nil {
		return err
	}
	defer client.Close()
	for tries := 1; ctx.Err() == nil; tries++ {
		began := time.Now()
		err := work(ctx, client)
		l.StopFollowing()
		if ctx.Err() != nil && (retry.Transient(err) || errors.Is(err, context.Canceled)) {
			break
		}
		if !retry.Transient(err) {
			return err
		}
		if time.Since(began) > stableAfter {
			tries = 1
		}
		if tries == 1 { // Pause is silent the first time
			l.Logger.Warn("starting again from the last commit", "cause", err)
		}
		l.Waiting(err.Error())
		_ = retry.Pause(ctx, l.Logger, "the database or Kafka", err, tries) // the loop sees the end of ctx
	}
	return nil
}

// stableAfter is how long work must last for its failure to count as a new one.
const stableAfter = 10 * time.Second

// Waiting says what the connector is waiting for, or with "" that it is at work.
func (l *Link) Waiting(why string) { l.Update(func(s *connect.Status) { s.NotReady = why }) }

// StopFollowing shows the tables that were following as starting. Run calls it whenever its work returns.
func (l *Link) StopFollowing() {
	l.Update(func(s *connect.Status) {
		for i, t := range s.Tables {
			if t.State == connect.Following {
				s.Tables[i].State = connect.Starting
			}
		}
	})
}

// Update changes the status.
func (l *Link) Update(change func(*connect.Status)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.status)
}

// Status returns a copy of the status.
func (l *Link) Status() connect.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.status
	s.Tables = slices.Clone(s.Tables)
	return s
}

// An Output is a topic that a connector writes.
type Output struct {
	kafka.Topic
	Config kafka.TopicConfig
	Limit  int32 // of a batch, by its max.message.bytes
}

// DescribeOutput looks a topic up. For one that is missing its error wraps kafka.ErrNoTopic.
func DescribeOutput(ctx context.Context, client *kgo.Client, name string) (Output, error) {
	topic, err := kafka.DescribeTopic(ctx, client, name)
	if err != nil {
		return Output{}, acl.Denied(err, acl.Topic(name, acl.Read))
	}
	config := kafka.DescribeConfigs(ctx, client, name)[name]
	return Output{topic, config.TopicConfig, int32(min(max(config.MaxBatchBytes(), 512), largestBatch))}, config.Err
}

// EnsureTopic creates a topic if it is missing. It never alters one. It fills in the spec's replication factor.
func (l *Link) EnsureTopic(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) (Output, error) {
	out, err := DescribeOutput(ctx, client, spec.Name)
	if !errors.Is(err, kafka.ErrNoTopic) {
		return out, err
	}
	if err := l.create(ctx, client, spec); err != nil {
		return out, err
	}
	err = retry.Do(ctx, l.Logger, "a new topic to show", func(ctx context.Context) (err error) {
		out, err = DescribeOutput(ctx, client, spec.Name)
		return err
	})
	return out, err
}

// largestBatch fits in the largest request that a client sends by default.
const largestBatch = 96 << 20

// newLimit is the max.message.bytes of a topic that a connector creates, as of an app's output.
const newLimit = "8388608"

func (l *Link) create(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) error {
	name, preferred := spec.Name, kafka.TopicConfig{kafka.MaxMessageBytes: newLimit}
	maps.Copy(preferred, spec.Preferred)
	spec.Preferred, spec.ReplicationFactor = preferred, cmp.Or(int16(l.ReplicationFactor), -1)
	switch err := kafka.CreateTopics(ctx, client, l.Logger, spec)[name]; {
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("cannot create topic %q: %w; lower Config.ReplicationFactor", name, err)
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("cannot create topic %q: %w; set Config.ReplicationFactor to what the cluster's policy asks for, or have an administrator create it with %v",
			name, err, spec.Required)
	case err != nil:
		return retry.Kafka(fmt.Errorf("cannot create topic %q: %w", name, acl.Denied(err, acl.Topic(name, acl.Create))))
	}
	return nil
}

// EnsureDeadLetterTopic is EnsureTopic for Config.DeadLetterTopic. Its records stay until someone deletes them.
func (l *Link) EnsureDeadLetterTopic(ctx context.Context, client *kgo.Client) (Output, error) {
	return l.EnsureTopic(ctx, client, kafka.TopicSpec{
		Name: l.DeadLetterTopic, Partitions: 1, Required: kafka.TopicConfig{kafka.CleanupPolicy: "delete", kafka.RetentionTime: "-1"},
	})
}
