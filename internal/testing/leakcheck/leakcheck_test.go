package leakcheck

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

const planted = "LEAKCHECK_PLANTED"

func blockForever() { select {} }

func TestOnlyAGoroutineThatStaysFailsTheRun(t *testing.T) {
	plants := map[string]func(){
		"a leak":      func() { go blockForever() },
		"a failure":   t.Fail,
		"a slow exit": func() { go time.Sleep(20 * time.Millisecond) },
		"a signal":    func() { signal.Notify(make(chan os.Signal, 1), os.Interrupt) },
	}
	if plant := plants[os.Getenv(planted)]; plant != nil {
		plant()
		return
	}
	for name, want := range map[string]string{"a leak": "leakcheck.blockForever", "a failure": "FAIL", "a slow exit": "", "a signal": ""} {
		run := exec.CommandContext(t.Context(), os.Args[0])
		run.Env = append(os.Environ(), planted+"="+name)
		out, err := run.CombinedOutput()
		if (err != nil) != (want != "") || !strings.Contains(string(out), want) {
			t.Errorf("with %s the run ended with %v, and printed:\n%s", name, err, out)
		}
	}
}
