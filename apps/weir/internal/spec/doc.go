// Package spec is what a user asks of `weir join`, from flags or from a YAML file. It
// knows nothing of the cluster: whether topics and fields exist is for its callers to say.
package spec
