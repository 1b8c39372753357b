// Package process runs the programs that bench measures and mistreats.
package process
