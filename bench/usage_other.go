//go:build !darwin

package main

import "os"

// Linux starts a child's ru_maxrss at its parent's, which here may hold a broker.
func peakMemoryAtExit(*os.ProcessState) int64 { return 0 }
