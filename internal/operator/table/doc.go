// Package table holds the operators that give tables, and flushes their changes.
//
// # A flush
//
// A table starts at a [Root], where its changes come in. The steps after that are each a
// [View], which works a row out from its parents' when asked. The leaves are the steps that
// act on a change: a sink, a regrouping, another root. All tables of a task that share their
// keys have one [Flusher].
//
// There is one way to flush, and it takes one [Key]:
//
//  1. The step writes its row and calls [Root.Touch].
//  2. The flusher takes the key's changes from the roots, and runs the leaves in
//     topological order. A root that a leaf touches joins the flush under way.
//  3. Each leaf asks its view whether the row may have changed, and only then for the row.
//     So every join sees both sides final, and a row is worked out at most once.
//  4. If that fails and Config.OnFailure goes on, it is undone and the key is held back:
//     its outputs keep their last rows until it changes again, or the app restarts.
//
// Only the moment differs. Touch commonly just marks the key dirty, and the seal flushes the
// dirty keys in order for as long as its budget lasts. The rest are saved in the store,
// for later commits. A root flushes within Touch if a later step needs every update, or if
// it has no store. In that case nothing could keep a dirty row over a commit, so a
// task.Compactor replaces the key's earlier outputs instead.
//
// # A rescan
//
// After a release a leaf may need rows that have not changed. A task.Scan then goes over the keys of
// a root's store, and flushes each to that leaf alone, after any change that waits for the key. It
// marks nothing dirty, so its memory is that of one piece. An output takes no change until its scan
// starts, as what it reads may be half built. The keys that it misses meanwhile are noted in the
// store, because a row that is deleted by then would be in no scan.
//
// # Invariants
//
//  1. A change is committed together with its outputs, or with its key as dirty or held back.
//  2. Whether a row existed downstream is remembered, and never worked out again by a user's
//     function. So a retraction takes back exactly what was emitted.
//  3. Each pass over the dirty keys covers those that were dirty when it began, so no key starves.
package table
