package registry

import (
	"fmt"
	"slices"
)

// A ruleSet is the part of a schema's data contract that clients must run: it encrypts
// fields, checks values, or migrates them between versions. Weir runs none.
type ruleSet struct {
	Domain    []rule `json:"domainRules"`
	Migration []rule `json:"migrationRules"`
	Encoding  []rule `json:"encodingRules"`
}

type rule struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Mode     string `json:"mode"`
	Disabled bool   `json:"disabled"`
}

type use int

const (
	reading use = iota
	writing
)

func (r rule) appliesTo(u use) bool {
	if u == writing {
		return !r.Disabled && (r.Mode == "WRITE" || r.Mode == "WRITEREAD")
	}
	return !r.Disabled && r.Mode != "WRITE"
}

// checkRules refuses a schema that would be used wrongly without its rules, as by writing
// plain text into a field that is to be encrypted.
func checkRules(w *Writer, u use, s Settings) error {
	for _, rule := range slices.Concat(w.rules.Domain, w.rules.Migration, w.rules.Encoding) {
		if rule.appliesTo(u) && !s.IgnoreRules {
			return setupError{fmt.Errorf("schema id %d has a rule set, whose rule %q (type %q, mode %q) weir cannot run; to go on without any rules, "+
				"so that no field is encrypted, decrypted or checked, pass schemaregistry.IgnoreRules or set rule.executors._default_.disabled=true",
				w.ID, rule.Name, rule.Type, rule.Mode)}
		}
	}
	return nil
}
