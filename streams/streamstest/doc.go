// Package streamstest runs a topology inside a test, with no broker. It uses the
// tasks and the stores that an app does, over several partitions, and commits
// where the test says. Unlike an app, it stops at a function that changes a value
// which it may only read.
package streamstest
