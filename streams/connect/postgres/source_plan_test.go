//go:build integration

package postgres

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/dbtest"
)

func (r *sourceRig) plan(options SourceOptions) *SourcePlan {
	r.t.Helper()
	options.DSN, options.Prefix = cmp.Or(options.DSN, r.DSN), r.kafka.Prefix
	s, err := NewSource(r.config, options)
	r.check(err)
	plan, err := s.Plan(r.t.Context())
	r.check(err)
	return plan
}

var (
	writingStatement = regexp.MustCompile(`\b(CREATE|ALTER|DROP|COMMENT|INSERT|UPDATE|DELETE|TRUNCATE|GRANT|LOCK TABLE \S+ \S+ IN SHARE) [^;]*|ALTER_REPLICATION_SLOT [^;]*|SELECT pg_(create|drop|logical_emit)_[^;]*`)
	loggedStatement  = regexp.MustCompile(`(?m)^weir .*LOG:  (?:statement|execute [^:]*|received replication command): (.*(?:\n\t.*)*)`)
)

// writes returns the statements in some texts that write, each once. Tables are prepared side by side, so a comment's lines have no order.
func writes(texts []string) (all []string) {
	for _, text := range texts {
		for _, statement := range writingStatement.FindAllString(text, -1) {
			all = append(all, strings.TrimSpace(regexp.MustCompile(`(?s) IS '.*`).ReplaceAllString(statement, "")))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestKafkaADryRunChangesNothingAndHasEachStatementThatTheSourceThenRuns(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		r.Exec("ALTER SYSTEM SET log_statement = 'all'", "ALTER SYSTEM SET log_replication_commands = on", "ALTER SYSTEM SET log_line_prefix = '%a '", "SELECT pg_reload_conf()",
			"CREATE TABLE a (id int PRIMARY KEY, secret text)", "CREATE TABLE b (id int NOT NULL UNIQUE)", "CREATE TABLE keyless (id int)", "CREATE TABLE c (LIKE a INCLUDING ALL)")
		name, settings := slotName(r.config.AppID), "publish_via_partition_root"
		if r.is18() {
			settings += ", publish_generated_columns = stored"
		}
		r.Exec("CREATE PUBLICATION "+name+" WITH ("+settings+")", "SELECT pg_create_logical_replication_slot('"+name+"', 'pgoutput')")
		seen := 0
		written := func() (texts []string) {
			log := r.Log()
			for _, match := range loggedStatement.FindAllStringSubmatch(log[seen:], -1) {
				texts = append(texts, match[1])
			}
			seen = len(log)
			return writes(texts)
		}
		for i, step := range []struct {
			sql     string
			options SourceOptions
			actions string
		}{
			{"", SourceOptions{Tables: []string{"a", "b", "keyless"}, Exclude: []string{"a.secret"}}, "a load [id] [secret], b load [id] [], keyless park [] []"},
			{"", SourceOptions{Tables: []string{"a", "b"}, Exclude: []string{"a.secret"}}, "a follow [id] [secret], b follow [id] []"},
			{"TRUNCATE a", SourceOptions{Tables: []string{"a", "c"}, Retired: []string{"b"}}, "a reload [id secret] [], c load [id secret] []"},
			{"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots", SourceOptions{Tables: []string{"a", "c"}}, "a reload [id secret] [], c reload [id secret] []"},
			{"ALTER TABLE a ADD n int", SourceOptions{Tables: []string{"a", "c"}}, "a follow [id secret n] [], c follow [id secret] []"},
			{"ALTER TABLE c DROP CONSTRAINT c_pkey", SourceOptions{Tables: []string{"a", "c"}}, "a follow [id secret n] [], c park [] []"},
			{"DROP PUBLICATION " + name, SourceOptions{Tables: []string{"a"}, Retired: []string{"c"}}, "a reload [id secret n] []"},
		} {
			r.Exec(step.sql)
			plan := r.plan(step.options)
			var actions []string
			for _, table := range plan.Tables {
				actions = append(actions, fmt.Sprint(table.Table, " ", table.Action, " ", table.Columns, " ", table.Excluded))
			}
			if ran := written(); len(ran) > 0 || strings.Join(actions, ", ") != step.actions {
				t.Errorf("it has run %q, and planned %q", ran, actions)
			}
			s := r.start(step.options)
			for _, table := range plan.Tables {
				if table.Action == "park" {
					s.parked(table.Table, table.Reason)
				} else {
					s.delivered(table.Table, 0)
				}
			}
			s.until("no published table lacks a replica identity", func() bool {
				return r.holds("NOT EXISTS (SELECT FROM pg_publication_rel WHERE prrelid NOT IN (SELECT indrelid FROM pg_index))")
			})
			r.drain(s, "a", fmt.Sprint(i))
			s.stop()
			r.awaitFreeSlot()
			if ran, planned := written(), writes(plan.Statements); !slices.Equal(ran, planned) || strings.Contains(step.actions, "load") && len(ran) < 2 {
				t.Errorf("it has run\n  %s\nand planned\n  %s", strings.Join(ran, "\n  "), strings.Join(planned, "\n  "))
			}
		}
	})
}

func TestKafkaADryRunSeesWhatAStartWouldFindInTheTopic(t *testing.T) {
	t.Parallel()
	r, options := newSourceRig(t), SourceOptions{Tables: []string{"t"}}
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	s := r.start(options)
	for i := range 3 {
		r.drain(s, "t", fmt.Sprint(i))
		if plan := r.plan(options); plan.Tables[0].Action != "follow" || len(plan.Statements) > 0 {
			t.Errorf("beside the source it plans %+v", plan)
		}
	}
	s.stop()
	if strings.Contains(s.logged(), "starting again") {
		t.Error("the dry run has disturbed the source")
	}
	r.check(r.kafka.Client.ProduceSync(t.Context(), &kgo.Record{Topic: r.kafka.Prefix + "t", Key: []byte("stray")}).FirstErr())
	if plan := r.plan(options); !strings.Contains(plan.Tables[0].Reason, "someone else") || !slices.Contains(plan.Statements, durableStatement) {
		t.Errorf("it plans %+v", plan)
	}
}

func TestKafkaADryRunParksATableThatTheRoleMayNotPublish(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE ROLE app LOGIN REPLICATION PASSWORD '"+dbtest.Password+"'", "GRANT CREATE ON DATABASE postgres TO app",
		"CREATE TABLE theirs (id int PRIMARY KEY)", "GRANT SELECT ON theirs TO app", "CREATE TABLE own (id int PRIMARY KEY)", "ALTER TABLE own OWNER TO app")
	options := SourceOptions{DSN: strings.Replace(r.DSN, "//postgres:", "//app:", 1), Tables: []string{"theirs", "own"}}
	tables := r.plan(options).Tables
	if tables[0].Action != "park" || tables[1].Action != "load" {
		t.Fatalf("the plan is %+v", tables)
	}
	s := r.start(options)
	s.parked("theirs", tables[0].Reason)
	s.delivered("own", 0)
}
