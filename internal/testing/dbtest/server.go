//go:build unix

package dbtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// freePort picks from below the ports that the system and scripts/kafka hand out,
// since a server's port is unbound until it starts, and during each restart.
func freePort(t testing.TB) int {
	t.Helper()
	for try := 1; ; try++ {
		port := 10000 + rand.IntN(9000)
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err == nil {
			check(t, listener.Close())
			return port
		}
		if try == 20 {
			t.Fatalf("found no free port: %v", err)
		}
	}
}

// serverDir is directly under the system's, where another user can reach it, unlike t.TempDir.
func serverDir(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "weir-"+name+"-") //nolint:usetesting // see above
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

// serve runs a server in its directory until the test ends, and returns once it listens.
func serve(t testing.TB, name string, cmd *exec.Cmd, dir string, port int, timeout time.Duration) {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	check(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // it is killed, or its log says why it ended
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	})
	for deadline := time.After(timeout); ; {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			check(t, conn.Close())
			return
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ended:
			t.Fatalf("%s did not start:\n%s", name, readLog(dir))
		case <-deadline:
			t.Fatalf("%s does not answer: %v\n%s", name, err, readLog(dir))
		}
	}
}

func readLog(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "log")) // there is none before the first start
	return string(text)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
