// Package jsonline reads files that hold one JSON value on each line. Numbers keep their
// digits, and members their order.
package jsonline
