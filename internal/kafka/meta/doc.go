// Package meta reads and writes an app's meta topic, which holds its manifest,
// its changelogs' retention gaps and each task's checkpoint as JSON. A group's offsets
// expire and changelogs do not, so the checkpoints are the truth about how far the
// app has come.
package meta
