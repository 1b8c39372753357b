//go:build integration

package postgres

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect"
)

// inTopic returns each key's last value without its nulls, in order.
func (r *sourceRig) inTopic(table string) (rows []string) {
	r.t.Helper()
	latest := map[string]sourceRow{}
	for _, e := range r.events(table) {
		latest[fmt.Sprint(e.key)] = e.value
	}
	for _, row := range latest {
		if row != nil {
			maps.DeleteFunc(row, func(_, value string) bool { return value == "<nil>" })
			rows = append(rows, fmt.Sprint(row))
		}
	}
	slices.Sort(rows)
	return rows
}

// inTable is inTopic for a query whose values read the same in SQL as in a sourceRow.
func (r *sourceRig) inTable(query string) (rows []string) {
	r.t.Helper()
	for _, text := range r.Texts("SELECT (SELECT jsonb_strip_nulls(jsonb_object_agg(key, value)) FROM jsonb_each_text(to_jsonb(q))) FROM (" + query + ") q") {
		var row sourceRow
		r.check(json.Unmarshal([]byte(text), &row))
		rows = append(rows, fmt.Sprint(row))
	}
	slices.Sort(rows)
	return rows
}

// wantEqual waits until a table is followed, and its topic equals it.
func (r *sourceRig) wantEqual(s *sourceRun, table string) {
	r.t.Helper()
	r.wantEqualTo(s, table, "TABLE "+table)
}

func (r *sourceRig) wantEqualTo(s *sourceRun, table, query string) {
	r.t.Helper()
	var got []string
	want, equal := r.inTable(query), false
	defer func() {
		if !equal {
			r.t.Logf("%s has\n  %.1500s\nwant\n  %.1500s", table, strings.Join(got, "\n  "), strings.Join(want, "\n  "))
		}
	}()
	s.until("the topic of "+table+" equals it", func() bool {
		if s.table(table).State != connect.Following {
			return false
		}
		got = r.inTopic(table)
		return slices.Equal(got, want)
	})
	equal = true
}

// reloads counts those of a table that have ended.
func (s *sourceRun) reloads(table string) (n int) {
	for line := range strings.Lines(s.logged()) {
		if strings.Contains(line, "msg=reloaded") && strings.Contains(line, " table="+table+" ") {
			n++
		}
	}
	return n
}

func (s *sourceRun) reloaded(table string, times int) {
	s.t.Helper()
	s.until(fmt.Sprintf("%s is reloaded %d times", table, times), func() bool { return s.reloads(table) >= times && s.table(table).State == connect.Following })
}
