// Package window aggregates streams over windows: hopping, calendar, sliding and session.
//
// A gate hands each record to the aggregates, and the late ones to their stream. Each
// aggregate is a table.Aggregate with a row for each key and window, and a timer for each
// window's end. When that fires, a table.Closing flushes the window and forgets it.
package window
