// Package topics looks after an app's topics. It creates the missing ones with
// the settings that lose nothing, holds all of them against the app's manifest,
// and keeps checking and repairing them while the app runs.
package topics
