// Program runs a window count or a stream-table join of package jobs on weir,
// with default settings, until it is interrupted. See topology.go for the jobs.
package main
