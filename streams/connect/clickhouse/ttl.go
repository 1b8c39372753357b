package clickhouse

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// expiries returns the rules of the table's TTL that remove rows.
func (t *table) expiries() []string {
	from, until := -1, len(t.Clauses)
	for _, at := range words.FindAllStringIndex(t.Clauses, -1) {
		switch t.Clauses[at[0]:at[1]] {
		case "TTL":
			from = at[1]
		case "SETTINGS":
			until = at[0]
		}
	}
	if from < 0 || from > until {
		return nil
	}
	// The commas after a GROUP BY may be its own, so such a rule takes the rest.
	rules := splitList(t.Clauses[from:until])
	if i := slices.IndexFunc(rules, groups); i >= 0 {
		rules = rules[:i+1]
	}
	return slices.DeleteFunc(rules, func(rule string) bool {
		return slices.ContainsFunc(words.FindAllString(rule, -1), func(word string) bool {
			return word == "DISK" || word == "VOLUME" || word == "RECOMPRESS"
		})
	})
}

// expiredBy is the condition on a row that the TTL may have removed by a time, in seconds since 1970.
func (t *table) expiredBy(time int64) string {
	var conditions []string
	for _, rule := range t.expiries() {
		due, only := rule, "1"
		for _, at := range slices.Backward(words.FindAllStringIndex(rule, -1)) {
			switch rule[at[0]:at[1]] {
			case "WHERE":
				due, only = rule[:at[0]], rule[at[1]:]
			case "DELETE", "GROUP":
				due = rule[:at[0]]
			}
		}
		conditions = append(conditions, fmt.Sprintf("toDateTime64(%s, 0) <= toDateTime64(%d, 0) AND (%s)", due, time, only))
	}
	return "ifNull(" + strings.Join(conditions, " OR ") + ", 0)"
}

// groups reports whether a rule of a TTL puts one row in the place of several.
func groups(rule string) bool { return slices.Contains(words.FindAllString(rule, -1), "GROUP") }

// checkExpiry refuses a mirror in which a key's last row could expire before an earlier one, which
// would then show again. A tombstone has only its key and its own timestamp, and so is dated 1970 by any other column.
func (t *table) checkExpiry() error {
	for _, rule := range t.expiries() {
		for _, name := range namesIn(rule) {
			if t.details[name].Name != "" && name != timestampColumn && !slices.Contains(t.sortedBy(), name) {
				return fmt.Errorf("mirror %q has a TTL on column %q, which a tombstone lacks, so that would expire at once and its row come back. A mirror's TTL may use only %s and the key. Run the statement below; if the sink has written under this TTL, also %s\n  ALTER TABLE %s REMOVE TTL",
					t.name, name, timestampColumn, startOver(t.app), quote(t.name))
			}
		}
	}
	return nil
}

// columnExpiries returns the expression of each column's own TTL.
func (t *table) columnExpiries() map[string]string {
	rules := map[string]string{}
	_, list, _ := strings.Cut(t.Statement, " (`")
	for _, definition := range splitList("`" + list) {
		name, rest := cutName(definition)
		rest = strings.TrimPrefix(rest, " "+t.details[name].Type)
		for _, at := range slices.Backward(words.FindAllStringIndex(rest, -1)) {
			word := rest[at[0]:at[1]]
			if word == "SETTINGS" {
				rest = rest[:at[0]]
			} else if word == "TTL" {
				rules[name] = rest[at[1]:]
				break
			}
		}
	}
	return rules
}

// clearedBy is a text with a digit for each of a block's columns: 1 if its own TTL may have cleared the row's value by a time.
func (b *block) clearedBy(rules map[string]string, time int64) string {
	var digits []string
	for _, c := range b.columns {
		conditions, names := []string{"0"}, []string{c.name}
		for i := 0; i < len(names); i++ { // a value also goes once a column that dates it has been cleared
			rule := rules[names[i]]
			if rule == "" {
				continue
			}
			conditions = append(conditions, fmt.Sprintf("toDateTime64(%s, 0) <= toDateTime64(%d, 0)", rule, time))
			for _, name := range namesIn(rule) {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		digits = append(digits, "if("+strings.Join(conditions, " OR ")+", '1', '0')")
	}
	return "arrayStringConcat([" + strings.Join(digits, ", ") + "])"
}

var timeOfInsert = regexp.MustCompile(`(?i)\b(now|now64|today|current_timestamp)\([^()]*\)`)

// defaultsBeside is a WITH clause with the columns that some rules use and a block lacks, as the server would have
// filled them. A row is taken to have been inserted no earlier than an hour before its record's timestamp.
func (t *table) defaultsBeside(b *block, rules []string) string {
	var terms, seen []string
	for names := namesIn(strings.Join(rules, " ")); len(names) > 0; names = names[1:] {
		c := t.details[names[0]]
		if c.Name == "" || columnNamed(b.columns, c.Name) >= 0 || slices.Contains(seen, c.Name) {
			continue
		}
		value := cmp.Or(timeOfInsert.ReplaceAllString(c.Expression, "toDateTime(greatest(_weir_time - 3600, 0))"), "defaultValueOfTypeName("+literal(c.Type)+")")
		terms = append(terms, fmt.Sprintf("CAST(%s, %s) AS %s", value, literal(c.Type), quote(c.Name)))
		seen, names = append(seen, c.Name), append(names, namesIn(c.Expression)...)
	}
	if len(terms) == 0 {
		return ""
	}
	return "WITH " + strings.Join(terms, ", ")
}
