package verify

import "github.com/weirstreams/weir/apps/weir/internal/scalar"

// A joiner computes what the output should hold.
type joiner struct{ *check }

// expect computes a nest's nodes by key, from the innermost nests outwards.
func (j joiner) expect(n *nest) run {
	nodes := j.filter(n)
	for _, inner := range n.nests {
		owners, nested := nodes, j.expect(inner)
		if inner.spec.Lookup {
			nodes = j.embed(n, inner, owners, nested)
		} else {
			nodes = j.collect(inner, owners, nested)
		}
		j.disk.remove(owners)
	}
	return nodes
}

func (j joiner) filter(n *nest) run {
	step, finish := j.stage("selecting "+n.report.Name, n.input.rows.entries)
	defer finish()
	return j.disk.write(func(add adder) {
		j.disk.each(n.input.rows, func(key scalar.Key, packed []byte) {
			step()
			switch kept, err := n.keep(j.schemas.unpack(packed)); {
			case err != nil:
				j.unreadable(n.input, key, err)
				add(key, nil)
			case kept:
				add(key, newNode(key, packed))
			default:
				n.report.Filtered++
				add(key, nil)
			}
		})
	})
}

// refer returns the key that a node refers to for a nest, or "" if there is none.
func (j joiner) refer(n *nest, holder *table, from node) scalar.Key {
	key, packed, _ := from.split()
	target, ok, err := n.on.Of(key, j.schemas.unpack(packed))
	if err != nil {
		j.unreadable(holder, key, err)
	} else if !ok {
		n.report.NullKeys++
	}
	return target
}

// collect gives each owner the children that name it, in the order of their keys. It
// removes the children's run.
func (j joiner) collect(n *nest, owners, children run) run {
	step, finish := j.stage("joining "+n.report.Name, children.entries+owners.entries)
	defer finish()
	var guess guess
	byOwner := j.disk.sort(func(add adder) {
		j.disk.each(children, func(key scalar.Key, child []byte) {
			step()
			if node(child).dropped() {
				return
			}
			if owner := j.refer(n, n.input, child); owner != "" {
				_, packed, _ := node(child).split()
				guess.learn(n, key, owner, j.schemas.unpack(packed))
				add(owner, child)
			}
		})
		j.disk.remove(children)
	})
	defer j.disk.remove(byOwner)
	chooseIdentity(n, guess)

	child := j.disk.open(byOwner)
	defer child.close()
	orphan := func() {
		key, _, _ := node(child.value).split()
		j.note(n, Orphan, place{parent: child.key}, key, "")
	}
	return j.disk.write(func(add adder) {
		j.disk.each(owners, func(key scalar.Key, owner []byte) {
			for step(); child.ok && child.key < key; child.next() {
				orphan()
			}
			if node(owner).dropped() {
				for ; child.at(key); child.next() {
					n.report.UnderFiltered++
				}
				add(key, nil)
				return
			}
			var list []byte
			for ; child.at(key); child.next() {
				list = appendChunk(list, child.value)
			}
			add(key, appendChunk(owner, list))
		})
		for ; child.ok; child.next() {
			orphan()
		}
	})
}

// embed gives each owner the row that it names. It removes the targets' run.
func (j joiner) embed(holder, n *nest, owners, targets run) run {
	defer j.disk.remove(targets)
	step, finish := j.stage("joining "+n.report.Name, 2*owners.entries)
	defer finish()
	byTarget := j.disk.sort(func(add adder) {
		j.disk.each(owners, func(key scalar.Key, owner []byte) {
			var target scalar.Key
			step()
			if !node(owner).dropped() {
				target = j.refer(n, holder.input, owner)
			}
			add(target, append(appendChunk(nil, key), owner...))
		})
	})
	defer j.disk.remove(byTarget)

	target := j.disk.open(targets)
	defer target.close()
	return j.disk.sort(func(add adder) {
		j.disk.each(byTarget, func(expected scalar.Key, entry []byte) {
			for step(); target.ok && target.key < expected; {
				target.next()
			}
			var list []byte
			switch {
			case expected == "":
			case !target.at(expected):
				n.report.Dangling++
			case !node(target.value).dropped():
				list = appendChunk(nil, target.value)
			}
			key, owner := cutChunk(entry)
			if !node(owner).dropped() {
				owner = appendChunk(owner, list)
			}
			add(scalar.Key(key), owner)
		})
	})
}
