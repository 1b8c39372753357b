package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// subjectsOf returns the subjects that weir may have made for an app's internal topics.
//
// A strategy that goes by topics names a subject "<topic>-<word>", where the word is "key",
// "value" or a record's name. None has a hyphen, so a subject shows its topic exactly, and
// one that only starts like the app's is never taken. A subject that goes by the record's
// name alone is shared with other topics, and stays.
func subjectsOf(c *cluster, registry *schemaregistry.Client, appID string, topics []string) ([]string, error) {
	if registry == nil || !registry.AutoRegisters() {
		return nil, nil
	}
	subjects, err := registry.Subjects(appID + "-")
	if err != nil {
		return nil, fmt.Errorf("cannot find the subjects of its internal topics: %w", err)
	}
	return slices.DeleteFunc(subjects, func(subject string) bool {
		topic := subject[:strings.LastIndexByte(subject, '-')]
		if slices.Contains(topics, topic) {
			return false
		}
		// The two sides of a join of streams share a changelog, and have a subject each.
		return c.has(topic) || !slices.ContainsFunc(topics, func(own string) bool { return topic == own+"-left" || topic == own+"-right" })
	}), nil
}
