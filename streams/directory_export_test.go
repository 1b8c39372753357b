package streams

// Instances lets the tests outside the package read the directory.
var Instances = (*App).instances
