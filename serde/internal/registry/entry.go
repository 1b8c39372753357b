package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

// An Entry is a schema that records are about to be written with.
type Entry struct {
	Subject string
	Type    sr.SchemaType

	// Internal says that only the app reads the records. Where nothing may be registered,
	// any noted subject that has the schema then serves as well as Subject.
	Internal bool

	// Exact enters the schema and its references as they are, with ID and Version.
	Exact func(subject string) (uint32, error)

	// Same reports whether a registered schema gives the records' bytes the same meaning.
	// A registry tells schemas apart by their comments, metadata and form too.
	Same func(*Writer) bool
}

// Resolve returns the registered schema whose id the records are to have.
func (r *Registrar) Resolve(e Entry) (w *Writer, err error) {
	var n name
	err = r.retryWhileLagging(func() (err error) {
		n, err = r.choose(e)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A new version inherits the subject's rules, so only the registry's copy shows them.
	w, err = r.writers.get(n)
	switch {
	case mayBeLag(err) && !errors.Is(err, serde.ErrMisconfigured):
		return nil, r.explain(fmt.Sprintf("fetch schema id %d", n.id), errNotYetShown)
	case err != nil:
		return nil, err
	case e.Internal:
		return w, checkRules(w, reading, r.settings)
	}
	return w, checkRules(w, writing, r.settings)
}

func (r *Registrar) choose(e Entry) (name, error) {
	if r.settings.UseLatest && !e.Internal {
		return r.latest(e)
	}
	id, missing := r.under(e, e.Subject)
	if missing == nil || Unavailable(missing) || r.settings.registers() || !e.Internal {
		return name{e.Subject, id}, missing
	}
	for _, subject := range r.subjects.list() {
		id, err := r.under(e, subject)
		if err == nil || Unavailable(err) {
			return name{subject, id}, err
		}
	}
	return name{}, missing
}

// under looks no further than the exact schema if it may register that.
func (r *Registrar) under(e Entry, subject string) (uint32, error) {
	id, missing := e.Exact(subject)
	if missing == nil || Unavailable(missing) || r.settings.registers() {
		return id, missing
	}
	ids, err := r.subjectIDs(subject)
	if err != nil {
		return 0, err
	}
	// The oldest is taken, so that a key's bytes stay the same as versions are added.
	for _, candidate := range ids {
		w, err := r.match(e, name{subject, candidate})
		if w != nil && !e.Internal {
			err = checkRules(w, writing, r.settings) // lest an older version be a way around them
		}
		if err != nil {
			return 0, err
		}
		if w != nil && id == 0 {
			id = candidate
		}
	}
	if id == 0 {
		return 0, missing
	}
	return id, nil
}

func (r *Registrar) latest(e Entry) (name, error) {
	const newest = -1
	found, err := r.version(e.Subject, newest)
	if notFound(err) {
		id, err := e.Exact(e.Subject) // for the error that says what to register
		return name{e.Subject, id}, err
	} else if err != nil {
		return name{}, r.explain(fmt.Sprintf("fetch subject %q", e.Subject), err)
	}
	n := name{e.Subject, uint32(found.ID)}
	w, err := r.match(e, n)
	if w == nil && err == nil {
		err = lagError{setupError{fmt.Errorf("the latest version of subject %q, %d, is not the schema that this program writes, "+
			"and use.latest.version (schemaregistry.UseLatest) allows no other; write that version's schema, or remove the setting", e.Subject, found.Version)}}
	}
	return n, err
}

// match returns a registered schema if it is the entry's, and otherwise nil.
func (r *Registrar) match(e Entry, n name) (*Writer, error) {
	w, err := r.writers.get(n)
	var whole Writer
	if err == nil {
		whole = *w
	}
	if err == nil && w.Type == e.Type && w.Type != sr.TypeAvro {
		whole.Referenced, err = r.writers.referenced(w)
	}
	switch {
	case Unavailable(err):
		return nil, err
	case err == nil && w.Type == e.Type && e.Same(&whole):
		return w, nil
	}
	return nil, nil // A version that is broken is not the one that is sought.
}

// A subjectSet holds the subjects of the user's topics, up to a limit.
type subjectSet struct {
	mu     sync.Mutex
	sorted []string
}

// NoteSubject offers a subject's schemas to the internal topics. See [Entry].
func (r *Registrar) NoteSubject(subject string) {
	s := &r.subjects
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, found := slices.BinarySearch(s.sorted, subject); !found && len(s.sorted) < cacheLimit {
		s.sorted = slices.Insert(s.sorted, at, subject)
	}
}

func (s *subjectSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sorted)
}

// SameJSON reports whether two texts differ only in their spacing and the order of members.
func SameJSON(a, b string) bool {
	var trees [2]any
	for i, text := range []string{a, b} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&trees[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(trees[0], trees[1])
}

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
