package clickhouse

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// The fence table has the newest epoch of each partition that a sink has written. It holds
// no progress, so an old view of it can let an old owner pass, whose insert is then a
// repeat, but cannot move a position.
const (
	fenceTable  = "weir_fences"
	fenceFormat = 1

	// A row of this format has no topic's name. It says that the sink was reset, and keeps only the epoch.
	retiredFormat = 2
)

type fence struct {
	Format    int    `json:"format"`
	TableID   string `json:"table_id"`
	App       string `json:"app"`
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	Epoch     int64  `json:"epoch"`
}

func (f fence) isOf(topic kafka.Topic) bool {
	return (f.Topic == topic.Name || f.retired()) && kafka.SameID(f.TopicID, topic.ID.String())
}

func (f fence) retired() bool { return f.Format == retiredFormat }

// queryID is that of all the partition's inserts. The server runs one query of an id at a time.
func (f fence) queryID() string { return fmt.Sprintf("weir %s %s %d", f.App, f.TopicID, f.Partition) }

// awaitInserts returns once no insert runs that was running under one of the fences.
func awaitInserts(ctx context.Context, s *server, log *slog.Logger, fences []fence) error {
	for _, f := range fences {
		for tries := 1; ; tries++ {
			_, err := s.do(ctx, request{sql: "SELECT 1", settings: url.Values{"query_id": {f.queryID()}}})
			if err == nil {
				break
			}
			if codeOf(err) != queryStillRuns || retry.Pause(ctx, log, "an insert to end", err, tries) != nil {
				return err
			}
		}
	}
	return nil
}

func hasFenceTable(ctx context.Context, s *server) (bool, error) {
	found, err := query[struct{}](ctx, s, "SELECT 1 FROM system.tables WHERE database = currentDatabase() AND name = {table:String}", values{"table": fenceTable})
	return len(found) > 0, err
}

// ensureFenceTable asks first, since even IF NOT EXISTS needs the privilege to create.
func ensureFenceTable(ctx context.Context, s *server) error {
	found, err := hasFenceTable(ctx, s)
	if err == nil && !found {
		err = s.exec(ctx, "CREATE TABLE IF NOT EXISTS "+fenceTable+
			" (format UInt8, table_id String, app String, topic String, topic_id String, partition Int32, epoch Int64)"+
			" ENGINE = "+s.engine("ReplacingMergeTree(epoch)")+" ORDER BY (table_id, app, topic_id, partition)")
	}
	if err != nil {
		return fmt.Errorf("cannot create table %s: %w", fenceTable, err)
	}
	return nil
}

// readFences returns those of all sinks that have written a table.
func readFences(ctx context.Context, s *server, tableID string) ([]fence, error) {
	return fencesWith(ctx, s, "table_id", tableID)
}

func fencesWith(ctx context.Context, s *server, column, value string) ([]fence, error) {
	fences, err := query[fence](ctx, s,
		"SELECT * FROM "+fenceTable+" WHERE "+column+" = {value:String} ORDER BY epoch DESC LIMIT 1 BY table_id, app, topic_id, partition", values{"value": value})
	if err != nil {
		return nil, fmt.Errorf("cannot read table %s: %w", fenceTable, err)
	}
	for _, f := range fences {
		if f.Format > retiredFormat {
			return nil, fmt.Errorf("table %s has a row of format %d, and this weir knows only %d; upgrade weir", fenceTable, f.Format, retiredFormat)
		}
	}
	return fences, nil
}

func raiseFences(ctx context.Context, s *server, fences []fence) error {
	var lines bytes.Buffer
	for _, f := range fences {
		if err := json.NewEncoder(&lines).Encode(f); err != nil {
			return err
		}
	}
	if _, err := s.do(ctx, request{sql: "INSERT INTO " + fenceTable + " FORMAT JSONEachRow\n", data: [][]byte{lines.Bytes()}}); err != nil {
		return fmt.Errorf("cannot write table %s: %w", fenceTable, err)
	}
	return nil
}

const fencedText = "another instance has taken the partition, or the table was replaced or rewritten"

// guard is a condition that fails the insert of an owner who has been replaced, or whose table has, or has begun a rewrite.
const guard = `throwIf(
	(SELECT max(epoch) FROM ` + fenceTable + `
		WHERE table_id = {table_id:String} AND app = {app:String} AND topic_id = {topic_id:String} AND partition = {partition:Int32}) > {epoch:Int64}
	OR (SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = {table:String}
		AND toString(uuid) = {table_id:String} AND countSubstrings(create_table_query, '` + rewritingMark + `') = {rewrites:UInt64}) = 0,
	'` + fencedText + `') = 0`

// guardValues are for guard.
func (f fence) guardValues(b *block) values {
	return values{
		"table": b.table.name, "rewrites": fmt.Sprint(b.rewrites), "table_id": f.TableID, "app": f.App, "topic_id": f.TopicID,
		"partition": fmt.Sprint(f.Partition), "epoch": fmt.Sprint(f.Epoch),
	}
}
