package verify

import (
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// expect computes a nest's nodes by key, from the innermost nests outwards.
func (c *check) expect(n *nest) run {
	nodes := c.filter(n)
	for _, inner := range n.nests {
		owners, nested := nodes, c.expect(inner)
		if inner.spec.Lookup {
			nodes = c.embed(n, inner, owners, nested)
		} else {
			nodes = c.collect(inner, owners, nested)
		}
		c.disk.remove(owners)
	}
	return nodes
}

func (c *check) filter(n *nest) run {
	step, finish := c.stage("selecting "+n.report.Name, n.input.rows.entries)
	defer finish()
	return c.disk.write(func(add adder) {
		c.disk.each(n.input.rows, func(key scalar.Key, packed []byte) {
			step()
			switch kept, err := n.keep(c.schemas.unpack(packed)); {
			case err != nil:
				c.unreadable(n.input, key, err)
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
func (c *check) refer(n *nest, holder *table, from node) scalar.Key {
	key, packed, _ := from.split()
	target, ok, err := n.on.Of(key, c.schemas.unpack(packed))
	if err != nil {
		c.unreadable(holder, key, err)
	} else if !ok {
		n.report.NullKeys++
	}
	return target
}

// collect gives each owner the children that name it, in the order of their keys. It
// removes the children's run.
func (c *check) collect(n *nest, owners, children run) run {
	step, finish := c.stage("joining "+n.report.Name, children.entries+owners.entries)
	defer finish()
	var guess guess
	byOwner := c.disk.sort(func(add adder) {
		c.disk.each(children, func(key scalar.Key, child []byte) {
			step()
			if node(child).dropped() {
				return
			}
			if owner := c.refer(n, n.input, child); owner != "" {
				_, packed, _ := node(child).split()
				guess.learn(n, key, owner, c.schemas.unpack(packed))
				add(owner, child)
			}
		})
		c.disk.remove(children)
	})
	defer c.disk.remove(byOwner)
	n.identify(guess)

	child := c.disk.open(byOwner)
	defer child.close()
	orphan := func() {
		key, _, _ := node(child.value).split()
		c.note(n, Orphan, place{parent: child.key}, key, "")
	}
	return c.disk.write(func(add adder) {
		c.disk.each(owners, func(key scalar.Key, owner []byte) {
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
func (c *check) embed(holder, n *nest, owners, targets run) run {
	defer c.disk.remove(targets)
	step, finish := c.stage("joining "+n.report.Name, 2*owners.entries)
	defer finish()
	byTarget := c.disk.sort(func(add adder) {
		c.disk.each(owners, func(key scalar.Key, owner []byte) {
			var target scalar.Key
			step()
			if !node(owner).dropped() {
				target = c.refer(n, holder.input, owner)
			}
			add(target, append(appendChunk(nil, key), owner...))
		})
	})
	defer c.disk.remove(byTarget)

	target := c.disk.open(targets)
	defer target.close()
	return c.disk.sort(func(add adder) {
		c.disk.each(byTarget, func(wanted scalar.Key, entry []byte) {
			for step(); target.ok && target.key < wanted; {
				target.next()
			}
			var list []byte
			switch {
			case wanted == "":
			case !target.at(wanted):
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
