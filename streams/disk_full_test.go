//go:build linux || darwin

package streams_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// A limit on the size of files is the one way to have the kernel refuse writes
// that needs no rights. It holds for a whole process, so the app runs in a child,
// which is this test again with a cramped in its environment.
const crampedVariable = "WEIR_TEST_CRAMPED"

type cramped struct {
	Prefix, AppID, StateDir string
	Brokers                 []string
	FileSize                uint64
}

func TestKafkaAFullDiskStopsTheAppAndLosesNothing(t *testing.T) {
	if text := os.Getenv(crampedVariable); text != "" {
		runCramped(t, text)
		return
	}
	f := setup(t, 1)
	text := f.resize(nil, 100)
	// The first limit stops Pebble from opening, and the second from saving.
	for _, fileSize := range []uint64{0, 1 << 20} {
		const growth = 5 << 20 // more than the child may keep unsaved
		text = resized(text, growth)
		f.send("in", fmt.Sprint("k=", growth))
		settings, err := json.Marshal(cramped{f.Prefix, f.config.AppID, f.config.StateDir, f.Brokers, fileSize})
		f.check(err)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), crampedVariable+"="+string(settings))
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("with files of up to %d bytes: %v\n%s", fileSize, err, output)
		}

		text = f.resize(text, 1)
	}
}

func runCramped(t *testing.T, text string) {
	f := &fixture{t: t}
	var c cramped
	f.check(json.Unmarshal([]byte(text), &c))
	f.Cluster = &kafkatest.Cluster{Prefix: c.Prefix}
	f.config = streams.Config{AppID: c.AppID, Brokers: c.Brokers, StateDir: c.StateDir, Memory: 32 << 20, StartTimeout: time.Minute}

	var before syscall.Rlimit
	f.check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	f.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: c.FileSize, Max: before.Max}))
	defer func() { f.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }()

	err := f.start(f.resizing).fails(f.stateDir(), "nothing is lost, so free space")
	wantIs(t, err, syscall.EFBIG)
}
