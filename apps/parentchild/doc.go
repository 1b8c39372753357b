// Parentchild gathers children under their parents. It reads a topic of children
// and three topics of parents, and writes each parent with its list of children.
//
// With --brokers it runs until it is interrupted. Without, it is a demo that
// needs nothing else: see topology.go for the job itself.
package main
