// Package leakcheck fails a package's tests if they leave a goroutine running.
package leakcheck
