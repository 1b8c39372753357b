// Package schemas holds the Avro schemas of the parent-child job's topics. The
// app, its workload and the Kafka Streams peer all read these same files.
package schemas
