//go:build !linux && !darwin

package main

import "os"

func usageSoFar(int) usage { return usage{} }

func peakMemoryAtExit(*os.ProcessState) int64 { return 0 }
