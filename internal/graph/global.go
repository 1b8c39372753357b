package graph

// ClaimGlobal reserves a topic's copy. The topic may also be read by a Source.
func (b *Builder) ClaimGlobal(n *Node) {
	if b == nil {
		return
	}
	b.CheckName(n)
	for _, other := range b.nodes {
		if other != n && other.Kind == Global && other.Name == n.Name {
			b.Errorf(n, "the topic is already a global table at %s; declare it once and use the result twice", other.site)
		}
	}
}
