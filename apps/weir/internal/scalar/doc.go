// Package scalar holds single values exactly, whichever format they came in, and the
// keys that are made of them.
package scalar
