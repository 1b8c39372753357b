// Package global keeps a local copy of a global table's topic up to date, for an app
// and for a query.View alike.
package global
