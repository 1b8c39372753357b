// Package target writes rows to a PostgreSQL table, in the same transaction as the offsets
// that they came from. It knows nothing of Kafka's groups, and trusts none: whoever
// claimed a partition last is the only one who can write for it.
//
// Its errors wrap the driver's, and the caller decides which of those to wait out.
package target
