// Package plan turns the steps that a user has declared into what an app runs.
//
//  1. A [Builder] gathers a [Node] for each step.
//  2. [Builder.Compile] gives a [Graph]. It cuts the steps into sub-topologies, and works
//     out which inputs must be repartitioned, which tables need a store, which must pass
//     on every update, and which inputs share a timeline.
//  3. [Graph.Plan] gives the [Plan] of one app, which knows its topics' partition counts
//     and whether it fits what earlier releases have stored.
//  4. When a task starts, each of its steps is wired with a [Scope].
//
// # A change
//
// [Graph.Revise] compares a graph with the app's [Manifest], and returns the one under which it can
// run. [Graph.PlanUnder] then gives the plan. If the tasks of the last plan could not go on, the
// manifest has a new Version, and package protocol never lets two versions run at once.
//
//   - A store that no longer fits begins empty under a new name. A demand finds its history upstream:
//     in a stored table, which is scanned, or in an input, which a task.Backfill reads again.
//   - An output is held until all that it is read from is complete, and then written again by a scan.
//     If it may have rows that no store knows of, it goes through a task.Publisher instead.
//   - An input whose keys have moved gets a [Route], through a repartition to where its state lies.
//   - A new generation is an app of its own that is [Building]. Its tables' outputs are staged, and
//     its streams' are muted until it has come to the task.Cutoff at which the last one stopped.
//
// A schedule puts that work in stages, which the tasks go through together while they take live input.
// Once all have ended the last, [Manifest.Completed] gives the manifest with nothing due.
//
// The plan depends on package task and not the reverse, as a Scope holds a task.Context.
// So task declares what one task needs, a task.Sub, and this package fills that in.
package plan
