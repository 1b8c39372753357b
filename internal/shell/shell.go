// Package shell helps to write the commands that errors give a user to paste.
package shell

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w.,:=/-]+$`)

// Quote quotes a word for a shell, if it needs that.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
