// Package snapshot tells which transactions a PostgreSQL snapshot sees.
package snapshot
