// Package suggest finds the name that a misspelled one was meant to be.
package suggest
