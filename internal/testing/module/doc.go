// Package module tests weir as another module sees it: go.mod requires only what the library
// and its programs import, and the programs that users are told to copy build outside it.
package module
