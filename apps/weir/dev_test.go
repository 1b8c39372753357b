package main

import (
	"net"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

var devExport = regexp.MustCompile(`(?m)^export WEIR_BROKERS=(127\.0\.0\.1:\d+) WEIR_REGISTRY=(http://127\.0\.0\.1:\d+)\n`)

// devStart returns a cluster that has only its addresses.
func devStart(t *testing.T, args ...string) (*process, *kafkatest.Cluster) {
	t.Helper()
	p := weir(t, append([]string{"dev", "--port", "0", "--registry-port", "0"}, args...)...)
	p.until("it serves", func() bool { return devExport.MatchString(p.stdout.String()) })
	addresses := devExport.FindStringSubmatch(p.stdout.String())
	return p, &kafkatest.Cluster{Brokers: addresses[1:2], RegistryURL: addresses[2]}
}

func TestDevKeepsItsDataInADirectory(t *testing.T) {
	dir := t.TempDir()
	dev, c := devStart(t, "--dir", dir)
	weir(t, "dev", "--port", "0", "--registry-port", "0", "--dir", dir).wantExit(1, "is in use")
	produceLines(t, c, `{"id":1}`, "orders", "--key", "id").wantExit(0)
	if err := dev.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	dev.wantExit(0)

	dev, c = devStart(t, "--dir", dir)
	produceLines(t, c, `{"id":2}`, "orders", "--key", "id").wantExit(0)
	dev.kill()

	dev, c = devStart(t, "--dir", dir)
	consumeWants(t, c, "orders --latest --values", `{"id":1}`+"\n"+`{"id":2}`)
	dev.stop()
}

func TestDevNamesTheFlagOfABusyPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	weir(t, "dev", "--port", port, "--registry-port", "0").wantExit(1, "broker cannot have port "+port, "with --port")
	weir(t, "dev", "--port", "0", "--registry-port", port).wantExit(1, "registry cannot have port "+port, "with --registry-port")
}
