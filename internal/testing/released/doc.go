// Package released tests that what a release has stored opens whole in this one.
//
// Each directory in testdata is an app that some release stopped half way through its
// input: its topics as text, and its state directory. A fixture never changes, and nor
// do the scenarios that it ran, as a user's topology would not. A release with a new format
// adds its own:
//
//	WEIR_FIXTURE=format-2 go test ./internal/testing/released
package released
