package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// A user's profile, or the DSN, may have settings with which a statement does less than it
// says and reports success. The sink overrides those on each request, and leaves alone the
// limits on resources, which then end in an error.

// wholeAnswers go with the first query, which finds out which others the server knows.
var wholeAnswers = map[string]string{
	"limit": "0", "offset": "0", "additional_result_filter": "", "additional_table_filters": "{}",
	"result_overflow_mode": "throw", "read_overflow_mode": "throw", "timeout_overflow_mode": "throw",
}

// needed are the settings that the guarantee rests on, besides each overflow mode. Some are
// newer than others, and a server that lacks one behaves as it says.
var needed = map[string]string{
	"async_insert":                      "0",
	"insert_deduplicate":                "1",
	"deduplicate_insert":                "enable",
	"deduplicate_insert_select":         "force_enable",
	"replace_running_query":             "0",
	"use_query_cache":                   "0",
	"max_insert_threads":                "1",
	"insert_allow_materialized_columns": "1",

	// The server then builds the parts for all of a table's partitions before it keeps any.
	// Otherwise a row that fails a key's or an index's expression would leave some behind.
	"max_insert_delayed_streams_for_parallel_write": "1000000",

	"deduplicate_blocks_in_dependent_materialized_views": "1",
	"materialized_views_ignore_errors":                   "0",
	"input_format_allow_errors_num":                      "0",
	"input_format_allow_errors_ratio":                    "0",

	// These change what a query of the table, or a column's type, means.
	"apply_patch_parts":          "1",
	"final":                      "0",
	"apply_deleted_mask":         "1",
	"data_type_default_nullable": "0",
	"empty_result_for_aggregation_by_empty_set": "0",
	"ignore_drop_queries_probability":           "0",
	"alter_sync":                                "1",
}

// checkSettings finds out what the server knows, and whether the user may set what is needed.
func (s *server) checkSettings(ctx context.Context) error {
	type settings struct{ Names []string }
	known, err := queryRow[settings](ctx, s, "SELECT groupArray(name) AS names FROM system.settings", nil)
	if err != nil {
		return fmt.Errorf("cannot reach ClickHouse at %s: %w", s.address.Host, err)
	}
	hasToken := false
	for _, name := range known.Names {
		if value, ok := needed[name]; ok {
			s.settings.Set(name, value)
		} else if strings.Contains(name, "overflow_mode") {
			s.settings.Set(name, "throw")
		}
		hasToken = hasToken || name == "insert_deduplication_token"
	}
	if !hasToken {
		return errors.New("this ClickHouse has no insert_deduplication_token; upgrade it")
	}
	type probe struct{ Latest, Database, Engine string }
	p, err := queryRow[probe](ctx, s, `SELECT toString(fromUnixTimestamp64Milli(253402300799999, 'UTC')) AS latest,
		toString(uuid) AS database, engine FROM system.databases WHERE name = currentDatabase()`, nil)
	if err != nil {
		return fmt.Errorf("cannot run queries with the settings that the sink needs, such as async_insert=0: %w", err)
	}
	s.wideTimes, s.databaseID, s.databaseEngine = strings.HasPrefix(p.Latest, "9999"), p.Database, p.Engine
	return nil
}

// replicates reports whether the database copies its tables' definitions to other servers. Their engines must copy the rows.
func (s *server) replicates() bool { return s.databaseEngine == "Replicated" }

// engine returns the form of an engine of the MergeTree family that suits the database.
func (s *server) engine(plain string) string {
	if s.replicates() {
		return "Replicated" + plain
	}
	return plain
}
