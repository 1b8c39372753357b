package plan

// ClaimWithParts is Claim for an operator whose other steps are named after it. A
// name that is bad or taken is reported once, and not again for each part.
func (b *Builder) ClaimWithParts(n *Node, parts ...*Node) {
	if b == nil {
		return
	}
	mistakes := len(b.errs)
	b.Claim(n)
	for _, part := range parts {
		if len(b.errs) == mistakes {
			b.Claim(part)
		}
	}
}
