package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/plan"
)

// slowFetch is how long past the sample's time a fetch that has begun may take.
const slowFetch = 10 * time.Second

// checkSplitKeys finds keys that lie in two partitions of a topic. It shares what the other
// checks have left of the sample's limits among the topics.
func checkSplitKeys(ctx context.Context, a *audit) {
	topics := slices.DeleteFunc(distinct(append(slices.Concat(a.options.Joins...), a.present...)), func(topic string) bool {
		return !a.has(topic) || a.partitions(topic) < 2 || !placementMatters(a, topic)
	})
	left := allowance{a.sampler.maxBytes - a.sampler.spentBytes, a.sampler.maxTime - a.sampler.spentTime}
	ctx, cancel := context.WithTimeout(ctx, max(0, left.time)+slowFetch)
	defer cancel()
	for i, topic := range topics {
		what := fmt.Sprintf("whether a key lies in two partitions of topic %q", topic)
		s, err := scanKeys(ctx, a.conn, topic, left.over(len(topics)-i))
		left = left.less(s.used)
		if err == nil && s.read == 0 && s.offsets > 0 && left.spent() {
			err = fmt.Errorf("sampling has reached its limit of %s or %v; raise it", count(a.sampler.maxBytes, "byte"), a.sampler.maxTime)
		}
		if a.failed(what, err) {
			continue
		}
		if part := s.part(); part != "" {
			a.app.assume("The rest of topic %q is keyed like the part that was looked at: %s.", topic, part)
		}
		if a.app.roles[topic] == RoleTableOutput {
			checkOutputKeys(a, topic, s)
		} else {
			checkInputKeys(a, topic, s)
		}
	}
}

// placementMatters leaves out the topics that a library places itself, and of a weir app's
// inputs those whose keys decide nothing that it keeps.
func placementMatters(a *audit, topic string) bool {
	manifest := a.app.meta.Manifest
	switch role := a.app.roles[topic]; {
	case isNamedInJoin(a, topic):
		return true
	case manifest == nil:
		return role == RoleInput || a.app.engine == EngineGoka && role == RoleChangelog
	case a.app.unused(topic):
		return false
	case slices.Contains(manifest.Split, topic):
		return true
	case role == RoleTableOutput: // or a stream that is derived from a table
		return manifest.Topics[topic].FirstOffsets != nil || a.settings[topic].Compacts()
	default:
		return role == RoleInput && slices.ContainsFunc(manifest.Definitions, func(d plan.Definition) bool {
			return slices.Contains(d.Task, topic) || strings.Contains(d.From, "Table(topic "+topic+")") || strings.Contains(d.From, "Table(topic "+topic+" at ")
		})
	}
}

func isNamedInJoin(a *audit, topic string) bool {
	return slices.ContainsFunc(a.options.Joins, func(join []string) bool { return slices.Contains(join, topic) })
}

// reroutes reports whether a weir app's state is right wherever the keys of an input lie.
func reroutes(a *app, input string) bool {
	if a.meta.Manifest == nil {
		return false
	}
	route, routed := a.meta.Manifest.Routes[input]
	return routed && (checksEachKey(a, input) || route.Home != nil && route.Home.Anew) && !slices.Contains(a.meta.Manifest.Split, input)
}

// checksEachKey reports whether all that a weir app has taken from an input has passed its check of
// where keys lie. Of what a release without that check took, it has only seen a sample.
func checksEachKey(a *app, input string) bool {
	if !a.repairsItself() {
		return false
	}
	_, sampled := a.meta.Manifest.Sampled[input]
	return !sampled && !slices.Contains(a.meta.Manifest.Split, input)
}

// A split is a key's records in two partitions.
type split struct{ a, b sighting }

func splitsIn(groups [][]sighting, counts func(a, b sighting) bool) (splits []split) {
	for _, seen := range groups {
		for _, a := range seen {
			if i := slices.IndexFunc(seen, func(b sighting) bool { return a.partition != b.partition && counts(a, b) }); i >= 0 {
				splits = append(splits, split{a, seen[i]})
				break
			}
		}
	}
	return splits
}

func describeSplits(topic string, splits []split, partitions int32, s *scan) string {
	const examples = 3
	var shown []string
	for _, k := range splits[:min(len(splits), examples)] {
		text := fmt.Sprintf("%.80q in partitions %d and %d", k.a.bytes, k.a.partition, k.b.partition)
		if k.a.bytes != k.b.bytes {
			text = fmt.Sprintf("%.80q in partition %d and as %.80q in %d", k.a.bytes, k.a.partition, k.b.bytes, k.b.partition)
		}
		shown = append(shown, text)
	}
	number := count(len(splits), "key")
	if s.part() != "" {
		number = "at least " + number
	}
	return fmt.Sprintf("Topic %q has %s in more than one partition, such as %s. The likely cause: %s.",
		topic, number, strings.Join(shown, "; "), strings.Join(causesOf(splits, partitions), "; and "))
}

func checkInputKeys(a *audit, topic string, s *scan) {
	if a.app.engine == EngineWeir && reroutes(a.app, topic) {
		return
	}
	groups, partitions := s.groups(), int32(a.partitions(topic))
	f, manifest := Finding{Check: CheckSplitKeys, Severity: SeverityAtRisk, Topics: []string{topic}}, a.app.meta.Manifest
	splits := splitsIn(groups, func(_, _ sighting) bool { return true })
	switch was := formerCount(groups, partitions); {
	case len(splits) > 0:
		f.Problem = describeSplits(topic, splits, partitions, s)
	case was > 0 && (manifest == nil || manifest.Topics[topic].Partitions == partitions): // or checkGrowth has said so
		f.Problem = fmt.Sprintf("Topic %q has %d partitions, and keys that were placed when it had %d. Their next records will go to other partitions.", topic, partitions, was)
	default:
		return
	}
	f.Loss = "Each partition's task takes its part of such a key for the whole, so old rows stay, deletions are missed, and counts and joins are wrong."
	f.Advice = "Have its producer write all of it to a new topic, in one way, and build the app's state again from that."
	switch {
	case checksEachKey(a.app, topic):
		f.Severity, f.Loss = SeverityNote, "None so far. The app reroutes the input when it comes to such a key, or stops if that could not give the right result."
		f.Advice = "Let the app read on."
	case a.app.engine == EngineWeir:
		f.Loss = "What was built from such keys before the input was rerouted may be wrong: old rows stay, deletions are missed, and counts and joins are off."
		f.Advice = a.higherGeneration()
	case isNamedInJoin(a, topic):
	case len(a.app.named(RoleChangelog)) == 0:
		f.Severity, f.Loss = SeverityNote, "A key's records may be processed out of order. The app shows no state that would be wrong for that."
		f.Advice = "If their order matters, have the producer write to a new topic, in one way."
	case a.app.engine == EngineKafkaStreams:
		f.Advice += " If the app reads it as a stream and gives its records other keys first, this does no harm."
	}
	a.find(f)
}

// checkOutputKeys passes a key that has moved and left a tombstone behind.
func checkOutputKeys(a *audit, topic string, s *scan) {
	groups, partitions := s.groups(), int32(a.partitions(topic))
	homes := cmp.Or(a.app.meta.Manifest.Outputs[topic].Partitions, partitions)
	atHome := func(k sighting) bool {
		return keySample{partitions: homes, keys: []placedKey{k.placedKey}}.fits() != nil
	}
	stale := func(old, other sighting) bool {
		return !old.deleted && (!other.deleted || old.bytes == other.bytes && atHome(other) && !atHome(old))
	}
	f := Finding{
		Check: CheckSplitKeys, Severity: SeverityAtRisk, Topics: []string{topic},
		Loss: "Compaction keeps a row in each partition, so its consumers may take an old or a deleted row for the latest.", Advice: a.higherGeneration(),
	}
	splits := splitsIn(groups, func(old, other sighting) bool { return stale(old, other) && s.isLatest(old) && s.isLatest(other) })
	if len(splits) == 0 {
		splits, f.Severity = splitsIn(groups, stale), SeverityNote
		f.Advice = "Tombstones in the part that was not read may have put this right. Raise the sample's limits to find out."
	}
	if len(splits) > 0 {
		f.Problem = describeSplits(topic, splits, partitions, s)
		a.find(f)
	}
}
