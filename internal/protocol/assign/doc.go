// Package assign decides which instance runs each task, and which keep copies of
// its state. It is a pure function of what the instances report, so any of them
// can lead the group, and none has to remember an earlier round.
package assign
