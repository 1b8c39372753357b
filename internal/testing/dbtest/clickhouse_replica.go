//go:build linux && amd64

package dbtest

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// NewClickHouseReplica is [NewClickHouse] with a ZooKeeper, and a database "test" of the engine
// Replicated. It is the only replica: scripts/clickhouse_replica.py says why.
func NewClickHouseReplica(t testing.TB) *ClickHouse {
	t.Helper()
	config := fmt.Sprintf(`<zookeeper><node><host>127.0.0.1</host><port>%d</port></node></zookeeper>
		<macros><shard>s</shard><replica>r</replica></macros>`, startZooKeeper(t))
	return newClickHouse(t, config, "Replicated('/test', '{shard}', '{replica}')", nil)
}

func startZooKeeper(t testing.TB) (port int) {
	t.Helper()
	dir, port := serverDir(t, "zookeeper"), freePort(t)
	config := fmt.Sprintf("dataDir=data\nclientPortAddress=127.0.0.1\nclientPort=%d\nadmin.enableServer=false\nforceSync=no\n", port)
	check(t, os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(config), 0o644))
	cmd, err := checkout.Script("clickhouse", "keeper", dir)
	check(t, err)
	serve(t, "ZooKeeper", cmd, dir, port, 10*time.Minute) // the first start downloads it
	// It listens before it serves.
	kafkatest.Eventually(t, "ZooKeeper serves", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		check(t, err)
		defer conn.Close()
		check(t, conn.SetDeadline(time.Now().Add(time.Second)))
		_, err = io.WriteString(conn, "srvr")
		check(t, err)
		answer, _ := io.ReadAll(conn) // until then it may hang up, or never answer
		return strings.Contains(string(answer), "Mode: standalone")
	})
	return port
}
