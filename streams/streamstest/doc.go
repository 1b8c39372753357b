// Package streamstest runs a topology inside a test, with no broker. It uses the
// engine and the stores that an app does, over several partitions, and commits
// where the test says.
package streamstest
