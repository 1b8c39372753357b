//go:build unix

package dbtest

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbserver"
)

// ClickHouse is a server whose failures fail the test.
type ClickHouse struct {
	*dbserver.ClickHouse
	t testing.TB
}

// NewClickHouse starts a server for as long as the test lasts.
func NewClickHouse(t testing.TB, users ...dbserver.ClickHouseUser) *ClickHouse {
	t.Helper()
	server, err := dbserver.StartClickHouse(users...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return &ClickHouse{server, t}
}

// Exec runs each statement in the database "test".
func (c *ClickHouse) Exec(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		c.Texts(sql)
	}
}

// Texts returns the rows of a query, with tabs between the columns and nothing escaped.
func (c *ClickHouse) Texts(sql string) (rows []string) {
	c.t.Helper()
	answer, err := c.Query(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	for line := range strings.Lines(answer) {
		rows = append(rows, strings.TrimSuffix(line, "\n"))
	}
	return rows
}

// Restart kills the server and starts it again.
func (c *ClickHouse) Restart() {
	c.t.Helper()
	if err := c.Crash(); err != nil {
		c.t.Fatal(err)
	}
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
}
