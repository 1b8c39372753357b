package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// SourceOptions say what a [Source] reads. DSN and Tables are required.
type SourceOptions struct {
	// DSN names the database, as a URL or as "host=... user=...".
	DSN string

	// Tables are named as they are spelled, without quotes: "orders", or "shop.orders"
	// for one outside the search path.
	Tables []string

	// Prefix starts each topic's name. The rest is the table's name as given, with "_"
	// for each character that a topic may not have.
	Prefix string

	// Partitions is the count for the topics that the source creates. The default is the broker's.
	Partitions int

	// Mode is how changes are found. The default is [Stream].
	Mode Mode

	// PollInterval is the pause between two looks at a table in mode [Poll]. The default is 1 s.
	PollInterval time.Duration

	// Parallel is how many tables may load or reload at once. The default is 4.
	Parallel int

	// AsText names columns, as "table.column", that are delivered as strings of PostgreSQL's
	// text. It is for types and values that Avro has no form for.
	AsText []string

	// Exclude names columns, as "table.column", that never reach Kafka, under that name or a later one.
	Exclude []string

	// Include names columns in the same way. A table that it names has only those and
	// its key delivered, so no column that is added later reaches Kafka unasked.
	Include []string

	// Retired names the tables that were in Tables and no longer are. Their topics fall
	// behind for good, so without this the change is refused.
	Retired []string
}

// A Mode is a way of finding changes.
type Mode string

// The choices for [SourceOptions.Mode].
const (
	// Stream follows inserts, updates and deletes by logical replication.
	Stream Mode = "stream"

	// Poll queries each table for new rows, and for updated ones if it keeps the id of their last writer
	// in a column of type xid8. It finds other changes later, by comparing the table with its topic.
	Poll Mode = "poll"
)

// A Source copies tables to compacted topics, and then keeps them up to date. After anything
// that the server's log does not tell of, it reloads a table into the same topic. It is a
// [connect.Connector]. Of two with one AppID the newer takes over, and the older stops.
type Source struct {
	link     *link.Link
	options  SourceOptions
	database *pgx.ConnConfig

	// owner marks the checkpoints of this Source. Once it has claimed them, another's mark means that it is fenced.
	owner   string
	claimed bool

	// refused holds the tables whose records Kafka refused in the last session, which that ended.
	refused map[string]parking

	lag *lagMeter

	// checkEvery is how often a followed table's setup is checked, and a checkpoint written when all is quiet.
	checkEvery time.Duration
}

// NewSource checks the settings. It does no I/O.
func NewSource(config connect.Config, options SourceOptions) (*Source, error) {
	for _, names := range []*[]string{&options.Tables, &options.AsText, &options.Exclude, &options.Include, &options.Retired} {
		*names = slices.Clone(*names)
	}
	options.Mode, options.PollInterval, options.Parallel = cmp.Or(options.Mode, Stream), cmp.Or(options.PollInterval, time.Second), cmp.Or(options.Parallel, 4)
	var tables []connect.TableStatus
	for _, name := range options.Tables {
		tables = append(tables, connect.TableStatus{Table: name, Topic: options.topic(name)})
	}
	l, badConfig := link.New(config, "postgres source", tables...)
	database, badDSN := parseDSN(options.DSN, config.AppID)
	if err := errors.Join(badConfig, badDSN, options.check(config)); err != nil {
		return nil, err
	}
	// A stream needs the server itself, and takes its text from the connection's settings. Polling may go through a pooler.
	if options.Mode == Stream {
		maps.Copy(database.RuntimeParams, readSettings())
	}
	return &Source{
		link: l, options: options, database: database, owner: rand.Text(), refused: map[string]parking{},
		lag: &lagMeter{tables: make([]logPoint, len(tables))}, checkEvery: checkEvery,
	}, nil
}

const checkEvery = 10 * time.Second

// readSettings let a load take as long as it takes, and make it fail rather than leave out rows that a policy hides.
func readSettings() map[string]string {
	settings := map[string]string{"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "row_security": "off"}
	maps.Copy(settings, textSettings)
	return settings
}

func (o *SourceOptions) topic(table string) string {
	return o.Prefix + strings.Map(func(r rune) rune {
		if r == '.' || plan.LegalName(string(r)) {
			return r
		}
		return '_'
	}, table)
}

func (o *SourceOptions) check(config connect.Config) error {
	var errs []error
	refuse := func(bad bool, format string, args ...any) {
		if bad {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuse(config.Registry == nil, "Config.Registry is missing; the topics are Avro, so give a schema registry")
	refuse(len(o.Tables) == 0 || slices.Contains(o.Tables, ""), "SourceOptions.Tables is %q; name one or more tables", o.Tables)
	refuse(len(o.Tables) > mostTables, "SourceOptions.Tables has %d tables, and a source takes %d; share them among sources", len(o.Tables), mostTables)
	refuse(o.Mode != Stream && o.Mode != Poll, "SourceOptions.Mode is %q; give stream or poll", o.Mode)
	refuse(o.Partitions < 0 || o.Partitions > math.MaxInt32, "SourceOptions.Partitions is %d; give a count, or 0 for the broker's default", o.Partitions)
	refuse(o.PollInterval < 0, "SourceOptions.PollInterval is %v; give a positive time", o.PollInterval)
	refuse(o.Parallel < 0 || o.Parallel > 64, "SourceOptions.Parallel is %d; give 1 to 64", o.Parallel)
	users := map[string]string{checkpointTopic(config.AppID): "the checkpoints", config.DeadLetterTopic: "the dead letters"}
	for _, table := range o.Tables {
		topic := o.topic(table)
		refuse(table != "" && !plan.LegalName(topic), "table %q would get the topic %q, which must be %s; change SourceOptions.Prefix", table, topic, plan.NameRule)
		refuse(table != "" && users[topic] != "", "table %q and %s would share the topic %q; name each once, or give one a source of its own", table, users[topic], topic)
		refuse(slices.Contains(o.Retired, table), "table %q is in both SourceOptions.Tables and SourceOptions.Retired; choose one", table)
		users[topic] = fmt.Sprintf("table %q", table)
	}
	for option, columns := range map[string][]string{"AsText": o.AsText, "Exclude": o.Exclude, "Include": o.Include} {
		for _, column := range columns {
			refuse(!slices.ContainsFunc(o.Tables, func(table string) bool { return strings.HasPrefix(column, table+".") }),
				"SourceOptions.%s has %q; write table.column, with one of the tables %q", option, column, o.Tables)
		}
	}
	return errors.Join(errs...)
}

// mostTables keeps a checkpoint well within one record.
const mostTables = 1000

// Run implements [connect.Connector]. A fault of one table does not end it, but parks
// that table. Its error may wrap the ErrIncompatible or ErrFenced of package streams.
func (s *Source) Run(ctx context.Context) error { return s.link.Run(ctx, s.session) }

// Status implements [connect.Connector].
func (s *Source) Status() connect.Status {
	status := s.link.Status()
	s.lag.fill(status.Tables)
	return status
}
