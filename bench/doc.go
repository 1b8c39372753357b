// Bench measures a program that does the parent-child job, and checks every
// family that it writes. A run with wrong output gets no figure.
//
//	go run ./bench                             weir on the embedded broker; needs only Go
//	go run ./bench --brokers host:9092         weir on any cluster
//	go run ./bench --peer --runs 3             weir and Kafka Streams in turn on one real broker
//	go run ./bench recovery --peer             the time to the next output after a restart
//	go run ./bench faults                      seeded faults on three real brokers
//
// Each run has topics of its own, loaded before the program starts and deleted
// after it stops. The time runs from the start of the process to its last
// committed output. CPU and peak memory are the program's, without the broker's.
// docs/faults.md describes the last two commands.
//
// It exits 0 if every run passed, 1 if one did not, and 2 for a bad command line.
package main
