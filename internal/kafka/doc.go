// Package kafka is how weir talks to a cluster. It knows nothing of plans or tasks.
package kafka
