package kafkatest

import (
	"testing"
	"time"
)

// patience is far above what any condition needs, so that a busy machine fails
// no test. It only turns a hang into a message.
const patience = 2 * time.Minute

// Eventually calls cond until it holds, and fails the test if it does not within
// two minutes. what completes the sentence "gave up waiting until ...".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
