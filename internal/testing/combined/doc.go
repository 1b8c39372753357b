// Package combined holds the tests of operators that are used together.
package combined
