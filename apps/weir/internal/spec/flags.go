package spec

import (
	"cmp"
	"errors"
	"strings"
)

// Flags is a command line's request: a File, or one parent with one collection. An item
// of a list may hold several, with commas between.
type Flags struct {
	File, AppID                  string
	Parent, Child, As, To, Where string
	On, Fields, OrderBy, ID      []string
	Format, KeyFormat            string
}

// Join returns the join that the flags ask for. Unlike Load, it always gives it an AppID.
func (f Flags) Join() (*Join, error) {
	join, err := f.read()
	if err != nil {
		return nil, err
	}
	join.AppID = cmp.Or(f.AppID, join.AppID, "weir-join-"+join.To.Text)
	if !legalTopic(join.AppID) {
		return nil, join.To.At.Errorf("the topic's name is too long to make an app id of; give one with --app-id")
	}
	return join, nil
}

func (f Flags) read() (*Join, error) {
	found := &mistakes{}
	(&checker{mistakes: found}).legal(Name{f.AppID, "--app-id"}, "app id")
	given := false
	for _, flag := range []struct {
		at     Place
		given  bool
		needed string
	}{
		{"--parent", f.Parent != "", "the topic whose rows get the others"},
		{"--child", f.Child != "", "the topic whose rows are nested"},
		{"--on", len(f.On) > 0, "the child's field that holds its parent's key"},
		{"--as", f.As != "", "the parent's field that gets the children"},
		{"--to", f.To != "", "the topic of the output"},
		{"--fields", len(f.Fields) > 0, ""},
		{"--where", f.Where != "", ""},
		{"--order-by", len(f.OrderBy) > 0, ""},
		{"--id", len(f.ID) > 0, ""},
		{"--format", f.Format != "", ""},
		{"--key-format", f.KeyFormat != "", ""},
	} {
		given = given || flag.given
		switch {
		case f.File != "" && flag.given:
			found.add(flag.at, "it cannot go with --file; say it in the file")
		case f.File == "" && !flag.given && flag.needed != "":
			found.add(flag.at, "it is missing; name %s", flag.needed)
		}
	}
	switch {
	case f.File != "":
		join, err := Load(f.File)
		return join, errors.Join(found.err(), err)
	case !given:
		return nil, errors.New("no join is given; add -f FILE, or --parent, --child, --on, --as and --to")
	}
	return f.draft().check(found)
}

func (f Flags) draft() draft {
	child := tableDraft{
		topic: Name{f.Child, "--child"}, as: Name{f.As, "--as"}, where: Name{f.Where, "--where"},
		on: commaList(f.On, "--on"), fields: commaList(f.Fields, "--fields"),
		orderBy: commaList(f.OrderBy, "--order-by"), id: commaList(f.ID, "--id"),
	}
	d := draft{parent: tableDraft{topic: Name{f.Parent, "--parent"}, nests: []tableDraft{child}}, to: Name{f.To, "--to"}}
	for _, topic := range []Name{d.parent.topic, child.topic} {
		d.sources = append(d.sources, sourceDraft{topic: topic, format: Name{f.Format, "--format"}, keyFormat: Name{f.KeyFormat, "--key-format"}})
	}
	return d
}

func commaList(values []string, at Place) (names []Name) {
	for _, value := range values {
		for _, item := range splitUnescaped(value, ',') {
			text := strings.Trim(item, " ")
			if _, whole := unescape(text); !whole {
				text = strings.TrimLeft(item, " ") // its last space may be an escaped one
			}
			names = append(names, Name{text, at})
		}
	}
	return names
}
