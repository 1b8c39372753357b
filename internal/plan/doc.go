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
// The plan depends on package task and not the reverse, as a Scope holds a task.Context.
// So task declares what one task needs, a task.Sub, and this package fills that in.
package plan
