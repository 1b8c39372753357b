package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func ioctl(f *os.File, request uintptr, argument *uint32) error {
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, f.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	var number, unlocked uint32
	err = ioctl(keyboard, syscall.TIOCGPTN, &number)
	if err == nil {
		err = ioctl(keyboard, syscall.TIOCSPTLCK, &unlocked)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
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
