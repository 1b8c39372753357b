package access

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A serializer holds the settings of Confluent's serializers that weir obeys.
type serializer struct{ noAutoRegister, useLatest, normalize, ignoreRules bool }

func (s serializer) options() (opts []schemaregistry.Option) {
	if s.noAutoRegister {
		opts = append(opts, schemaregistry.NoAutoRegister())
	}
	if s.noAutoRegister && s.useLatest { // In Java too, it has no effect while schemas are registered.
		opts = append(opts, schemaregistry.UseLatest())
	}
	if s.normalize {
		opts = append(opts, schemaregistry.Normalize())
	}
	if s.ignoreRules {
		opts = append(opts, schemaregistry.IgnoreRules())
	}
	return opts
}

// serializerSetting matches those that decide which subject or schema a record has, or what is done to its fields.
var serializerSetting = regexp.MustCompile(`^(auto\.register\.schemas|normalize\.schemas|use\.(latest|schema)\..*|rule\.(executors|actions)(\..*)?|` +
	`((key|value|reference)\.)?(subject|context)\.name\.strategy(\.type)?|(key|value)\.schema\.id\.(de)?serializer)$`)

// serializerDefault matches the values of those settings that say what weir does anyway.
var serializerDefault = regexp.MustCompile(`^(|-1|(?i:topic)|io\.confluent\.kafka\.serializers\.[a-z.]+` +
	`(TopicNameStrategy|DefaultReferenceSubjectNameStrategy|NullContextNameStrategy|PrefixSchemaId(Serializer|Deserializer)|DualSchemaIdDeserializer))$`)

func (p *properties) serializer() serializer {
	is := func(name, value string) bool { return p.choose(name, "true", "false") == value }
	s := serializer{
		noAutoRegister: is("auto.register.schemas", "false"),
		useLatest:      is("use.latest.version", "true"),
		normalize:      is("normalize.schemas", "true"),
		ignoreRules:    is("rule.executors._default_.disabled", "true"),
	}
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch {
		case !serializerSetting.MatchString(name), serializerDefault.MatchString(p.values[name]):
		case strings.HasPrefix(name, "rule.") && s.ignoreRules:
		case strings.HasPrefix(name, "rule."):
			p.failf("%s is not supported, as weir runs no rules; remove it, or set rule.executors._default_.disabled=true", name)
		case strings.Contains(name, ".name.strategy") && !strings.HasPrefix(name, "reference."):
			p.failf("%s is not supported in this file; remove it, and give a Go program's serdes the option Subjects, as in avro.Subjects(schemaregistry.RecordName). "+
				"The weir command reads records of any subject, and writes under the topic's name", name)
		default:
			p.failf("%s is not supported; remove it if you can do without", name)
		}
	}
	return s
}
