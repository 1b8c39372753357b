package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestResetAsksOnATerminal(t *testing.T) {
	c := kafkatest.Fake(t)
	id, stop := startClickCounter(t, c)
	stop()
	keyboard, terminal := openTerminal(t)
	ask := func(keys string) *process {
		p := weirReading(t, terminal, on(c, "reset", "--app-id", id)...)
		p.until("it asks", func() bool { return strings.Contains(p.stderr.String(), "[y/N]") })
		fmt.Fprint(keyboard, keys)
		return p
	}
	ask("\n").wantExit(1, "nothing was changed")
	interrupted := ask("")
	if err := interrupted.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	interrupted.wantExit(1, "nothing was changed")
	wantTopicCount(t, c, 4)
	ask("y\n").wantExit(0, "is reset")
	wantTopicCount(t, c, 2)
}
