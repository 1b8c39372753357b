//go:build unix

package dbtest

import (
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// ClickHousePassword is that of "admin" and of each ClickHouseUser. Tests look for it in logs.
const ClickHousePassword = "ch-s3cret-Pa55"

// A ClickHouse is a server with a directory of its own, which speaks HTTP.
type ClickHouse struct {
	// DSN is that of the user "admin", who may do anything, for the database "test".
	DSN  string
	Port int

	t     testing.TB
	dir   string
	cmd   *exec.Cmd
	ended chan struct{}
}

// A ClickHouseUser has only some privileges, each written as "GRANT SELECT ON test.*".
// The server cannot create users once it runs.
type ClickHouseUser struct {
	Name   string
	Grants []string

	// Settings are those of its profile, as "name=value".
	Settings []string

	// RowFilters has, for some tables of the database "test", the condition of a row policy.
	RowFilters map[string]string
}

// NewClickHouse starts a server for as long as the test lasts, through scripts/clickhouse,
// which installs it on first use.
func NewClickHouse(t testing.TB, users ...ClickHouseUser) *ClickHouse {
	t.Helper()
	return newClickHouse(t, "", "Atomic", users)
}

func newClickHouse(t testing.TB, config, engine string, users []ClickHouseUser) *ClickHouse {
	t.Helper()
	c := &ClickHouse{Port: freePort(t), t: t, dir: serverDir(t, "clickhouse")}
	c.DSN = c.DSNOf("admin")
	check(t, c.configure(config, users))
	t.Cleanup(func() { _ = c.Crash() }) // it may be down
	check(t, c.Start())
	_, err := c.post("default", "CREATE DATABASE test ENGINE = "+engine)
	check(t, err)
	return c
}

// DSNOf returns a user's DSN for the database "test".
func (c *ClickHouse) DSNOf(user string) string {
	return fmt.Sprintf("http://%s:%s@127.0.0.1:%d/test", user, ClickHousePassword, c.Port)
}

func (c *ClickHouse) configure(more string, users []ClickHouseUser) error {
	const login = "<password>" + ClickHousePassword + "</password><networks><ip>127.0.0.1</ip></networks>"
	var profiles, others strings.Builder
	for _, user := range users {
		var settings, filters strings.Builder
		for _, setting := range user.Settings {
			name, value, _ := strings.Cut(setting, "=")
			fmt.Fprintf(&settings, "<%s>%s</%[1]s>", name, html.EscapeString(value))
		}
		for table, condition := range user.RowFilters {
			fmt.Fprintf(&filters, "<%s><filter>%s</filter></%[1]s>", table, html.EscapeString(condition))
		}
		fmt.Fprintf(&profiles, "<%s>%s</%[1]s>", user.Name, &settings)
		fmt.Fprintf(&others, "<%s>%s<profile>%[1]s</profile><databases><test>%[3]s</test></databases><grants><query>%s</query></grants></%[1]s>",
			user.Name, login, &filters, strings.Join(user.Grants, "</query><query>"))
	}
	return os.WriteFile(filepath.Join(c.dir, "config.xml"), fmt.Appendf(nil, `<clickhouse>
	<listen_host>127.0.0.1</listen_host>
	<http_port>%d</http_port>
	<logger><level>warning</level></logger>
	<users_config>config.xml</users_config>
	<profiles><default/>%s</profiles>
	<users>
		<!-- The statement that holds the server open runs as this user, and cannot give a password. -->
		<default><no_password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><grants>
			<query>GRANT SYSTEM LISTEN, CREATE TEMPORARY TABLE ON *.*</query><query>GRANT READ ON FILE</query>
		</grants></default>
		<admin>%s<profile>default</profile></admin>%s
	</users>%s
</clickhouse>`, c.Port, &profiles, login, &others, more), 0o644)
}

// Start starts the server again after Crash, and waits until it serves.
func (c *ClickHouse) Start() error {
	cmd, err := checkout.Script("clickhouse", "serve", c.dir)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// The server ends with its input, and so with this process, however that ends.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	c.cmd, c.ended = cmd, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // it is killed, or its log says why it ended
	}()
	// The first start downloads the server.
	for deadline := time.After(10 * time.Minute); ; {
		if _, err = c.post("default", "SELECT 1"); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ended:
			return fmt.Errorf("ClickHouse did not start:\n%s", c.Log())
		case <-deadline:
			return fmt.Errorf("ClickHouse does not answer: %w\n%s", err, c.Log())
		}
	}
}

// Query runs a statement in the database "test", and returns any rows as tab-separated text.
func (c *ClickHouse) Query(sql string) (string, error) { return c.post("test", sql) }

var clickHouseClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Minute}

func (c *ClickHouse) post(database, sql string) (string, error) {
	address := fmt.Sprintf("http://admin:%s@127.0.0.1:%d/?database=%s&default_format=TabSeparatedRaw&async_insert=0&wait_end_of_query=1",
		ClickHousePassword, c.Port, database)
	response, err := clickHouseClient.Post(address, "text/plain", strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}

// Crash kills the server, and returns once its port is free.
func (c *ClickHouse) Crash() error {
	if c.cmd == nil {
		return errors.New("ClickHouse has not been started")
	}
	err := c.cmd.Process.Kill()
	<-c.ended
	return err
}

// Log returns what the server has logged.
func (c *ClickHouse) Log() string { return readLog(c.dir) }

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
	check(c.t, c.Crash())
	check(c.t, c.Start())
}

// Backup copies the server's disk, for which it is restarted. The function that it returns restarts it from the copy.
func (c *ClickHouse) Backup() (restore func()) {
	c.t.Helper()
	data, backup := filepath.Join(c.dir, "data"), filepath.Join(c.t.TempDir(), "data")
	replace := func(from, to string) {
		c.t.Helper()
		check(c.t, c.Crash())
		check(c.t, os.RemoveAll(to))
		check(c.t, exec.Command("cp", "-RP", from, to).Run())
		check(c.t, c.Start())
	}
	replace(data, backup)
	return func() { replace(backup, data) }
}
