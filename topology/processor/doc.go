// Package processor is for steps that the operators of kstream and ktable cannot
// express: a function of your own with stores, timers and punctuation.
//
// [Process] and [ProcessValues] declare the step. Its options give it a [Store]
// ([Uses]), a [Timer] ([OnTimer]) or a function to call at intervals ([Every]).
// What those functions store, set and forward is committed together with the input
// that caused it, exactly once.
//
// The functions are shared by all partitions and run on many goroutines, so they
// keep their state in stores and not in variables.
//
// The methods of contexts, stores and timers return no errors. Once one has failed
// the rest do nothing, and the call fails with that error whatever the function
// returns.
package processor
