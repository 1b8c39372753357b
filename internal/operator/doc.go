// Package operator is the home of the operators at run time. Package topology and those
// below it only declare steps and check their arguments.
//
//	operator          what all share: pipes, codecs, stored keys; and sources, sinks,
//	                  repartitions, merges, async calls and stateless stream steps
//	operator/timer    queues in a store, ordered by time
//	operator/table    tables and how they are flushed; aggregates, regrouping, suppression
//	operator/window   aggregates over windows
//	operator/join     joins of streams and of tables, by key and by foreign key
//	operator/process  the stores, timers and punctuation of a user's processor
//
// Each imports only those above it. Streams are pushed through a [Pipe], a record at a
// time. Tables are pulled through a table.View, a key at a time, when that key is flushed.
//
// # A new operator
//
// Declare it in kstream or ktable, as a function that adds a plan.Node. The node's fields
// tell the compiler what the step needs: a store, every update, a watermark. If it keeps
// nothing, [Stateless] or table.Derive and a closure are all that it takes.
//
// Otherwise its runtime goes in the package above that fits, as the node's Wire: a function
// that is called once in each task, with a plan.Scope. That must
//
//  1. take its input, with [Listen] for a stream or table.Parent for a table;
//  2. give its output, with [NewPipe] or table.NewRoot;
//  3. keep its state in Scope.Store, each key after a tag and each value after
//     [AppendStamp], and use a timer.Queue for what falls due with time;
//  4. call Scope.Enter before a user's function, and pass its error through [FromUser].
//
// Commits, restores and the undoing of a failed record then need nothing of it, unless it
// also keeps state in memory: see task.Buffered and task.Undo. table.WireExpire is a short
// example. Test it against its batch twin, as the others are.
package operator
