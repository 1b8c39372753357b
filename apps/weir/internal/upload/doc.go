// Package upload writes JSON lines to a topic, once every one of them is known to fit it.
package upload
