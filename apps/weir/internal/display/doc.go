// Package display shows a topic's records as JSON lines that package upload can write back.
package display
