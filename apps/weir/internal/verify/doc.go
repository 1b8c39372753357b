// Package verify recomputes a join from its inputs, and compares the result with an output
// topic that any program may have written. It only reads the cluster.
//
// It is the independent check, so it shares no joining logic with the engine or with
// `weir join`. Where they keep stores up to date, it sorts whole tables on disk and merges
// them, with one sort buffer and one family in memory at a time.
package verify
