// Package dbtest gives a test a real database server of its own, on loopback. Its callers carry
// the build tag "integration" and are named TestKafka..., like those of package kafkatest.
// A missing server fails the test, with a message that says how to install it.
package dbtest
