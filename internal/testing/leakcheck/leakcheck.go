package leakcheck

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// timeout is how long goroutines that are on their way out may take to end.
const timeout = 500 * time.Millisecond

// Main runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	if code := m.Run(); code != 0 {
		os.Exit(code)
	}
	if stacks := leaked(); len(stacks) > 0 {
		fmt.Fprintf(os.Stderr, "the tests passed, but left these goroutines running:\n\n%s\n", strings.Join(stacks, "\n\n"))
		os.Exit(1)
	}
	os.Exit(0)
}

// leaked returns the stacks of the goroutines, other than its caller's, that outlast the timeout.
func leaked() []string {
	for deadline := time.Now().Add(timeout); ; time.Sleep(time.Millisecond) {
		late := time.Now().After(deadline)
		dump := make([]byte, 1<<20)
		stacks := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")[1:]
		// The goroutine that signal.Notify starts cannot be stopped.
		stacks = slices.DeleteFunc(stacks, func(stack string) bool { return strings.Contains(stack, "\nos/signal.loop(") })
		if len(stacks) == 0 || late {
			return stacks
		}
	}
}
