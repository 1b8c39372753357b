// Package operatortest is what the tests of the operators and of the task share:
// short ways to declare topics, run a topology and state what it must write.
package operatortest
