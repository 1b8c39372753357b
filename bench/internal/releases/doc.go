// Releases is the parent-child job in the releases that `bench release` deploys one after another.
// It takes the flags that bench gives apps/parentchild, and --style names the release.
package main
