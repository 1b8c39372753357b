// Package serdetest holds what the tests of the registry's serdes share.
package serdetest
