// Package operator holds the typed parts that the operators are made of. Streams
// are pushed through a [Pipe], a record at a time. Tables are pulled through a
// [Cell], a key at a time, when the task's [Settler] settles that key.
package operator
