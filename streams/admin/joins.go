package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/plan"
)

// A join is a set of topics whose equal keys must lie in partitions of one number.
type join struct {
	topics   []string
	severity Severity
	caveat   string // ends the advice, if the topics may not be joined after all
}

func checkJoins(ctx context.Context, a *audit) {
	for _, j := range findJoins(a) {
		what := "the join of " + strings.Join(j.topics, ", ")
		j.topics = slices.DeleteFunc(j.topics, func(topic string) bool {
			if !a.has(topic) {
				_, err := a.absent(ctx, topic) // one that is gone has its own finding
				a.failed(what, err)
			}
			return !a.has(topic)
		})
		if len(j.topics) < 2 || !checkCounts(a, j) {
			continue
		}
		var samples []keySample
		for _, topic := range j.topics {
			sample, err := sampleKeys(ctx, a, topic)
			if changelog := changelogOf(a, topic); changelog != "" && err == nil && len(sample.keys) < enoughKeys {
				a.app.assume("Topic %q, which is purged as it is read, is keyed like the changelog of its name.", topic)
				sample, err = sampleKeys(ctx, a, changelog)
			}
			if !a.failed(fmt.Sprintf("the keys of topic %q", topic), err) && len(sample.keys) == 0 {
				a.app.assume("Topic %q is keyed like its partners; it holds no keys to compare.", topic)
			} else if len(sample.keys) > 0 {
				samples = append(samples, sample)
			}
		}
		checkPartitioners(a, j, samples)
		checkKeySchemas(a, j, samples)
	}
}

// changelogOf returns the changelog of the aggregate that a Kafka Streams repartition topic
// feeds, which keeps the same keys in the same partitions, or "". A windowed one adds
// a time to each key.
func changelogOf(a *audit, topic string) string {
	name, ok := strings.CutSuffix(topic, "-repartition")
	changelog := name + "-changelog"
	if s, known := a.settings[changelog]; !ok || !known || s.deletes() || a.app.engine != EngineKafkaStreams || a.partitions(changelog) != a.partitions(topic) {
		return ""
	}
	return changelog
}

func findJoins(a *audit) (joins []join) {
	if a.options.Joins != nil {
		for _, topics := range a.options.Joins {
			joins = append(joins, join{topics: distinct(topics), severity: SeverityAtRisk})
		}
		return joins
	}
	switch a.app.engine {
	case EngineWeir:
		return weirJoins(a)
	case EngineGoka:
		topics := sortedKeys(a.app.roles)
		if len(topics) > 1 {
			a.app.assume("These topics must be keyed alike, as a goka processor shares one table among all its inputs: %s.", strings.Join(topics, ", "))
		}
		severity := SeverityAtRisk
		if len(a.app.named(RoleChangelog)) == 0 {
			severity = SeverityNote
		}
		return []join{{topics: topics, severity: severity}}
	}
	if len(a.app.group.tasks) == 0 && len(a.app.reads()) != 1 {
		a.app.assume("No topics are joined. Only the assignment of a running Kafka Streams app shows which are; name them to have them compared.")
	}
	return streamsJoins(a)
}

// streamsJoins takes the topics of one sub-topology for joined. Kafka Streams refuses to
// join topics with different partition counts, so those can only be merged.
func streamsJoins(a *audit) (joins []join) {
	severity := SeverityAtRisk
	if len(a.app.named(RoleChangelog)) == 0 {
		severity = SeverityNote // a join needs a store, though one may do without a changelog
	}
	for _, sub := range sortedKeys(a.app.group.tasks) {
		byCount := map[int][]string{}
		for _, topic := range a.app.group.tasks[sub] {
			byCount[a.partitions(topic)] = append(byCount[a.partitions(topic)], topic)
		}
		if len(byCount) > 1 {
			a.app.assume("The topics of sub-topology %s that differ in partition count are merged, not joined, as Kafka Streams would refuse that.", sub)
		}
		for _, n := range sortedKeys(byCount) {
			if topics := byCount[n]; len(topics) > 1 {
				a.app.assume("These topics are joined, as the same tasks read them: %s.", strings.Join(topics, ", "))
				joins = append(joins, join{topics, severity, " If they are only merged this does no harm; name the real joins to say so."})
			}
		}
	}
	return joins
}

// weirJoins returns the inputs that must be co-partitioned. A repartition topic is
// placed to suit its partners, and an app that repairs itself reroutes inputs that are not.
func weirJoins(a *audit) (joins []join) {
	if a.app.meta.Manifest == nil || a.app.repairsItself() {
		return nil
	}
	var merges [][]string
	for _, d := range a.app.meta.Manifest.Definitions {
		if d.Kind == plan.MergeResource {
			merges = append(merges, readTogether(d))
			a.app.assume("These topics are merged, and need not be keyed alike: %s. If some are also joined, the app checks each record itself.", strings.Join(readTogether(d), ", "))
		}
	}
	for _, d := range a.app.meta.Manifest.Definitions {
		together := readTogether(d)
		inputs := slices.DeleteFunc(slices.Clone(together), func(topic string) bool { return a.app.roles[topic].internal() || a.app.unused(topic) })
		merged := slices.ContainsFunc(merges, func(topics []string) bool { return slices.Equal(topics, together) })
		if len(inputs) > 1 && !merged && !slices.ContainsFunc(joins, func(j join) bool { return slices.Equal(j.topics, inputs) }) {
			joins = append(joins, join{topics: inputs, severity: SeverityAtRisk})
		}
	}
	return joins
}

// readTogether returns the topics that the tasks behind a definition read. A merge
// and a join are named for them, as "of a, b".
func readTogether(d plan.Definition) []string {
	if d.Kind == plan.MergeResource || d.Kind == plan.JoinResource {
		return strings.Split(strings.TrimPrefix(d.Name, "of "), ", ")
	}
	return d.Task
}

// checkCounts reports whether the topics have one partition count.
func checkCounts(a *audit, j join) bool {
	var counts []string
	same := true
	for _, topic := range j.topics {
		counts = append(counts, fmt.Sprintf("%q has %d", topic, a.partitions(topic)))
		same = same && a.partitions(topic) == a.partitions(j.topics[0])
	}
	if !same {
		misplaced(a, j, CheckPartitionCount, "partition count", counts, "Adding partitions would not move the records that are there. Copy the topic into one with its partners' count")
	}
	return same
}

func checkPartitioners(a *audit, j join, samples []keySample) {
	differ := false
	var placements []string
	for i, s := range samples {
		placements = append(placements, fmt.Sprintf("the %s sampled from %q fit %s", count(len(s.keys), "key"), s.topic, s.placement()))
		for _, other := range samples[:i] {
			alike, proven := placedAlike(other, s)
			differ = differ || !alike
			if !proven {
				a.app.assume("Topics %q and %q are placed alike. They fit no one known partitioner, and the samples share too few keys to tell.", other.topic, s.topic)
			}
		}
	}
	if differ {
		misplaced(a, j, CheckPartitioner, "partitioner", placements, "Give their producers one partitioner (for Java's, partitioner=murmur2_random in librdkafka) and write the rows again")
	}
}

func checkKeySchemas(a *audit, j join, samples []keySample) {
	// Weir compares keys without their framing, which then only decides the partition.
	if a.app.engine == EngineWeir && a.partitions(j.topics[0]) == 1 {
		return
	}
	var framings []string
	var all []uint32
	for _, s := range samples {
		ids, framing := s.schemaIDs(), "no schema id"
		if len(ids) > 0 {
			framing = "schema id " + commas(ids)
		} else {
			ids = []uint32{0}
		}
		all, framings = append(all, ids...), append(framings, fmt.Sprintf("%q has %s", s.topic, framing))
	}
	slices.Sort(all)
	if len(slices.Compact(all)) > 1 {
		misplaced(a, j, CheckKeySchema, "key schema id", framings, "Have every producer write its keys with one schema, to the letter, and write the rows again")
	}
}

func misplaced(a *audit, j join, check Check, what string, details []string, atSource string) {
	f := Finding{
		Check: check, Severity: j.severity, Topics: j.topics,
		Problem: fmt.Sprintf("Joined topics differ in %s: %s.", what, strings.Join(details, "; ")),
		Loss:    "Equal keys do not meet, so the join misses rows or is empty.",
	}
	inCode := "repartition them in the app, with one key serde, under a new id"
	switch a.app.engine {
	case EngineWeir:
		f.Loss = "Equal keys do not meet. The app stops at the first record that the join would miss."
		inCode = "upgrade weir, which reroutes such inputs"
		if a.app.repairsItself() {
			f.Severity, f.Loss = SeverityNote, "The app reroutes inputs that are not co-partitioned, so each of their records takes a repartition."
			inCode = "leave it at that"
		}
	case EngineGoka:
		f.Loss = "Equal keys do not meet, so a key's state is split over partitions, or is restored to one that never sees the key."
		inCode = "pass the input through ctx.Loopback, or give goka the producers' hasher, under a new group"
	}
	f.Advice = atSource + "; or " + inCode + "." + j.caveat
	a.find(f)
}
