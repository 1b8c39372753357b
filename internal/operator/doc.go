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
// Each may import those that are listed before it. Streams are pushed through a [Pipe], a record at a
// time. Tables are pulled through a table.View, a key at a time, when that key is flushed.
//
// # A new operator
//
// Declare it in kstream or ktable, as a function that adds a plan.Node. If it keeps nothing,
// [Stateless] or table.Derive and a closure are all that it takes. Otherwise the declaration
// repartitions an input that is Rekeyed, claims its store's name with Builder.Claim, and sets
// the node's fields that say what it needs: Stores and StoresKeys, Time for a watermark, Picks
// if it drops records, and Settings for whatever a release may not change under its state.
//
// Its runtime is the node's Wire, a function that is called once in each task with a
// plan.Scope. That goes in table, window or join if it gives one of those, and otherwise,
// as for a stream's Distinct, in a new package beside them. It must
//
//  1. take its input, with [Listen] for a stream or table.Parent for a table;
//  2. give its output, with [NewPipe] or table.NewRoot;
//  3. keep its state in Scope.Store, each key after a byte that says what kind of row it is,
//     and each value after its timestamp (see [AppendStamp]);
//  4. if it goes by time, call Saw on its Scope.Watermark for each record, and use a timer.Queue;
//  5. call Scope.Enter before a user's function, and pass its error through [FromUser].
//
// Commits, restores and the undoing of a failed record then need nothing of it, unless it
// also keeps state in memory: see task.Buffered and task.Undo. table.WireExpire is a short
// example for a table, and join.WireStreamTable for a stream. Test it against the plain batch
// computation of its result, as the others are.
package operator
