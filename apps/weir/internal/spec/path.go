package spec

import (
	"slices"
	"strings"
)

const (
	longestPath = 1024 // bytes
	escapable   = `.,\$- `
)

// ParsePath reads "a.b", "$key.a" or "$key". A backslash makes the next character part of
// a name, so `a\.b` is the one field "a.b" and `\$key` is a field of the value.
func ParsePath(text string, at Place) (Path, error) {
	if len(text) > longestPath {
		return Path{}, at.Errorf("the path %.40q… has %d bytes; the limit is %d", text, len(text), longestPath)
	}
	path := Path{At: at}
	for i, part := range splitUnescaped(text, '.') {
		switch {
		case i == 0 && part == "$key":
			path.InKey = true
			continue
		case i == 0 && strings.HasPrefix(part, "$"):
			return Path{}, at.Errorf(`the path %#q starts with %#q; write $key for the record's key, or \%s for a field of that name`, text, part, part)
		case part == "":
			return Path{}, at.Errorf("the path %#q has an empty name; write one such as id, customer.id or $key.id", text)
		case len(splitUnescaped(part, ',')) > 1:
			return Path{}, at.Errorf(`the path %#q holds a comma; write several as a list, [a, b], or \, for a comma in a name`, text)
		}
		name, ok := unescape(part)
		if !ok {
			return Path{}, at.Errorf(`the path %#q has a stray backslash; one goes only before a space or one of . , $ - \`, text)
		}
		path.Names = append(path.Names, name)
	}
	return path, nil
}

// splitUnescaped leaves the backslashes in the parts.
func splitUnescaped(text string, separator byte) (parts []string) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func unescape(part string) (name string, ok bool) {
	var plain strings.Builder
	for i := 0; i < len(part); i++ {
		if part[i] == '\\' {
			i++
			if i == len(part) || strings.IndexByte(escapable, part[i]) < 0 {
				return "", false
			}
		}
		plain.WriteByte(part[i])
	}
	return plain.String(), true
}

// holds says whether another path leads to the same field, or to a part of it.
func (p Path) holds(other Path) bool {
	return p.InKey == other.InKey && len(p.Names) <= len(other.Names) && slices.Equal(p.Names, other.Names[:len(p.Names)])
}
