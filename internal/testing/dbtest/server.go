//go:build unix

package dbtest

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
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
