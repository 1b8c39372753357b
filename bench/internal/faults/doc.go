// Package faults runs the parent-child job, its running totals, a windowed count and a
// stream-table join on three real brokers, injects a seeded schedule of faults, and checks
// every record that they commit. docs/faults.md describes the method.
//
// Each seed gives a schedule, and a trial runs it on topics of its own:
//
//  1. The trial loads a backlog, starts a fleet of instances, and keeps feeding both inputs.
//  2. Each instance reaches the brokers only through a proxy. For a fault that must land inside
//     a commit, the injector sets a breakpoint there, which pauses a request or its reply.
//  3. The injector applies the fault, waits for proof that it has taken effect, and removes it.
//  4. Unless the next fault is to overlap, the trial waits for the app to commit again, and
//     checks the output so far.
//  5. After the last fault the input stops. The output must become right, and stay right
//     once the instances have stopped.
package faults
