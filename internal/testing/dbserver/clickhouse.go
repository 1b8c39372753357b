//go:build unix

package dbserver

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

	dir   string
	cmd   *exec.Cmd
	ended chan struct{}
}

// A ClickHouseUser has only some privileges, each written as "GRANT SELECT ON test.*".
// The server cannot create users once it runs.
type ClickHouseUser struct {
	Name   string
	Grants []string
}

// StartClickHouse starts a new server through scripts/clickhouse, which installs it on first use.
func StartClickHouse(users ...ClickHouseUser) (_ *ClickHouse, err error) {
	c := &ClickHouse{}
	if c.Port, err = freePort(); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "weir-clickhouse-"); err != nil {
		return nil, err
	}
	c.DSN = c.DSNOf("admin")
	if err = c.configure(users); err == nil {
		err = c.Start()
	}
	if err == nil {
		_, err = c.post("default", "CREATE DATABASE test")
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// DSNOf returns a user's DSN for the database "test".
func (c *ClickHouse) DSNOf(user string) string {
	return fmt.Sprintf("http://%s:%s@127.0.0.1:%d/test", user, ClickHousePassword, c.Port)
}

func (c *ClickHouse) configure(users []ClickHouseUser) error {
	const login = "<password>" + ClickHousePassword + "</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile>"
	var others strings.Builder
	for _, user := range users {
		fmt.Fprintf(&others, "<%s>%s<grants><query>%s</query></grants></%[1]s>", user.Name, login, strings.Join(user.Grants, "</query><query>"))
	}
	return os.WriteFile(filepath.Join(c.dir, "config.xml"), fmt.Appendf(nil, `<clickhouse>
	<listen_host>127.0.0.1</listen_host>
	<http_port>%d</http_port>
	<logger><level>warning</level></logger>
	<users_config>config.xml</users_config>
	<profiles><default/></profiles>
	<users>
		<!-- The statement that holds the server open runs as this user, and cannot give a password. -->
		<default><no_password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><grants>
			<query>GRANT SYSTEM LISTEN, CREATE TEMPORARY TABLE ON *.*</query><query>GRANT READ ON FILE</query>
		</grants></default>
		<admin>%s</admin>%s
	</users>
</clickhouse>`, c.Port, login, &others), 0o644)
}

// Start starts the server again after Crash, and waits until it serves.
func (c *ClickHouse) Start() error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(root, "scripts", "clickhouse"), "serve", c.dir)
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
func (c *ClickHouse) Log() string {
	text, _ := os.ReadFile(filepath.Join(c.dir, "log")) // there is none before the first start
	return string(text)
}

// Close ends the server, if it runs, and deletes its data.
func (c *ClickHouse) Close() error {
	_ = c.Crash() // it may be down
	return os.RemoveAll(c.dir)
}
