// Package retry tells a service that is unavailable from one that says no, and waits
// for the first kind.
package retry
