// Package join holds the joins: of two streams within a window, of a stream to a table or a
// global table, of two tables by key, and of two tables by foreign key.
//
// A foreign-key join is two sub-topologies that feed each other. The left half stores each
// left row and subscribes it to the key that it refers to. The right half stores the
// subscriptions, and responds to each when it comes and whenever its row changes.
package join
