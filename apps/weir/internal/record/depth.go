package record

import (
	"bytes"
	"fmt"

	"github.com/weirstreams/weir/internal/avrowire"
)

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", avrowire.MaxDepth)

// tooDeep holds JSON to Avro's limit, since each level of it is read again for the next.
func tooDeep(text []byte) bool {
	if len(text) <= avrowire.MaxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= avrowire.MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= avrowire.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth > avrowire.MaxDepth
}
