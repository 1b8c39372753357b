// Package manual has the tests that keep README.md, CONTRIBUTING.md and docs true
// to the code: every Go block compiles, and every relative link resolves.
//
// A block is checked as the body of a function that returns an error, with weir's
// public packages and a few standard ones imported. It may leave variables unused.
// What it takes for granted, such as a type Child or a builder b, is declared in
// testdata/preludes, in a file named after the page. A block that starts with a
// package clause is checked as a whole file, with no such help.
package manual
