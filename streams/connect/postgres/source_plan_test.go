//go:build integration

package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func (r *sourceRig) plan(options SourceOptions) *SourcePlan {
	r.t.Helper()
	options.DSN, options.Prefix = r.DSN, r.kafka.Prefix
	s, err := NewSource(r.config, options)
	r.check(err)
	plan, err := s.Plan(r.t.Context())
	r.check(err)
	return plan
}

var (
	writingStatement = regexp.MustCompile(`\b(CREATE|ALTER|DROP|COMMENT|INSERT|UPDATE|DELETE|TRUNCATE|GRANT|LOCK TABLE \S+ \S+ IN SHARE) [^;]*|SELECT pg_(create|drop|logical_emit)_[^;]*`)
	loggedStatement  = regexp.MustCompile(`(?m)^weir .*LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)`)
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
		r.Exec("ALTER SYSTEM SET log_statement = 'all'", "ALTER SYSTEM SET log_line_prefix = '%a '", "SELECT pg_reload_conf()",
			"CREATE TABLE a (id int PRIMARY KEY, secret text)", "CREATE TABLE b (id int NOT NULL UNIQUE)", "CREATE TABLE keyless (id int)", "CREATE TABLE c (LIKE a INCLUDING ALL)")
		seen := 0
		written := func() (texts []string) {
			log := r.Log()
			for _, match := range loggedStatement.FindAllStringSubmatch(log[seen:], -1) {
				texts = append(texts, match[1])
			}
			seen = len(log)
			return writes(texts)
		}
		for _, step := range []struct {
			sql     string
			options SourceOptions
			actions string
		}{
			{"", SourceOptions{Tables: []string{"a", "b", "keyless"}, Exclude: []string{"a.secret"}}, "a load [id] [secret], b load [id] [], keyless park [] []"},
			{"", SourceOptions{Tables: []string{"a", "b"}, Exclude: []string{"a.secret"}}, "a follow [id] [secret], b follow [id] []"},
			{"TRUNCATE a", SourceOptions{Tables: []string{"a", "c"}, Retired: []string{"b"}}, "a reload [id secret] [], c load [id secret] []"},
			{"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots", SourceOptions{Tables: []string{"a", "c"}}, "a reload [id secret] [], c reload [id secret] []"},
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
			s.stop()
			r.awaitFreeSlot()
			if ran, planned := written(), writes(plan.Statements); !slices.Equal(ran, planned) || strings.Contains(step.actions, "load") && len(ran) < 2 {
				t.Errorf("it has run\n  %s\nand planned\n  %s", strings.Join(ran, "\n  "), strings.Join(planned, "\n  "))
			}
		}
	})
}
