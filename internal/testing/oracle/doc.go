// Package oracle has only tests. They replay what Kafka Streams answered on random
// input, as recorded under testdata, through the same topologies written for weir.
package oracle
