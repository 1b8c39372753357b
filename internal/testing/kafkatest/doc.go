// Package kafkatest gives a test a Kafka cluster and cleans up after it.
//
// [Fake] needs only Go. [Real], [Private] and [Secure] need Apache Kafka, so their
// callers carry the build tag "integration" and are named TestKafka..., which is
// how "make integration" finds them. A long run is named TestSoak..., for "make soak".
package kafkatest
