package nest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde"
)

// An encoder writes families as Avro. Each gets the first of these layouts that can hold it exactly,
// and that the registry takes:
//
//  1. the newest, in which each field has the name and the type that its input has now. Older
//     values are converted. It is as compatible with the one before as the inputs' schemas are;
//  2. the newest, but with the types of the family's own rows where those do not fit. When they
//     have been written again, so is the family;
//  3. one that holds all versions, in unions, and so can read whatever the output has.
//
// A union is the last resort, because a sink cannot make a column of it, and because a registry
// that has taken it would refuse the new type alone.
type encoder struct {
	tables   []*table
	log      *slog.Logger
	register func(schema string) (id uint32, err error)

	current atomic.Pointer[edition]

	mu  sync.Mutex
	met [][]*record.Schema // by table
}

// An edition has the layouts for the inputs' versions as they were at one time.
type edition struct {
	usual registered
	own   map[string]registered // by the versions that they have the types of; the encoder's mutex guards it
}

type registered struct {
	*layout
	id uint32
}

func (p *Plan) newEncoder(register func(schema string) (uint32, error)) *encoder {
	return &encoder{tables: p.tables, log: p.log, register: register, met: make([][]*record.Schema, len(p.tables))}
}

// newest returns the first of the layouts, and registers nothing. It is not safe for concurrent use.
func (e *encoder) newest(ctx context.Context) (*layout, error) {
	inputs, err := newestInputs(ctx, e.tables, e.met)
	if err != nil {
		return nil, err
	}
	return newLayout(e.tables, inputs)
}

// append writes a family with its header, and returns the layout that it has used.
func (e *encoder) append(dst []byte, family *node) ([]byte, *layout, error) {
	for {
		current := e.current.Load()
		out, used, err := e.appendIn(current, dst, family)
		if errors.Is(err, errOutdated) {
			err = e.update(current, family)
			if err == nil {
				continue
			}
		}
		if err != nil && !record.IsRegistryError(err) {
			err = fmt.Errorf("%w: %w", serde.ErrMisconfigured, err) // so no failure policy skips every family
		}
		return out, used, err
	}
}

func (e *encoder) appendIn(current *edition, dst []byte, family *node) (out []byte, used *layout, err error) {
	if current == nil {
		return dst, nil, errOutdated
	}
	var misfits []int // of the tables
	for r := current.usual; err == nil; r, err = e.ownLayout(current, family, misfits) {
		out, err = r.append(record.AppendHeader(dst, r.id), e.tables[0], family)
		misfit, ok := errors.AsType[misfitError](err)
		if !ok || slices.Contains(misfits, misfit.table.index) {
			return out, r.layout, err
		}
		misfits = append(misfits, misfit.table.index)
	}
	return dst, nil, err
}

// update makes an edition that has a family's versions, unless another has taken the place of the outdated one.
func (e *encoder) update(outdated *edition, family *node) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current.Load() != outdated {
		return nil
	}
	e.tables[0].meet(family, e.met)
	if slices.Contains(slices.Concat(e.met...), nil) {
		return errors.New("a stored row is JSON, and the join writes Avro; give json as the format of its topic")
	}
	inputs, err := newestInputs(context.Background(), e.tables, e.met) // a serde has no context
	if err != nil {
		return err
	}
	usual, err := e.registerOrHold(inputs)
	if err == nil {
		e.current.Store(&edition{usual, map[string]registered{}})
	}
	return err
}

// ownLayout gives some tables the types that their rows have in a family.
func (e *encoder) ownLayout(current *edition, family *node, tables []int) (r registered, err error) {
	met := make([][]*record.Schema, len(e.tables))
	e.tables[0].meet(family, met)
	own := make([][]*record.Schema, len(e.tables))
	places := make([][]int, len(e.tables))
	for _, i := range tables {
		for place, version := range current.usual.inputs[i].versions {
			if slices.Contains(met[i], version) {
				own[i], places[i] = append(own[i], version), append(places[i], place)
			}
		}
	}
	key := fmt.Sprint(tables, places)

	e.mu.Lock()
	defer e.mu.Unlock()
	if known, ok := current.own[key]; ok {
		return known, nil
	}
	inputs := slices.Clone(current.usual.inputs)
	for _, i := range tables {
		inputs[i].rows = retyped(inputs[i].rows, avroconv.Hold(record.Types(own[i])...))
	}
	r, err = e.registerOrHold(inputs)
	if err == nil {
		current.own[key] = r
	}
	return r, err
}

// registerOrHold falls back on the layout that holds all versions if the registry refuses the given one.
func (e *encoder) registerOrHold(inputs []input) (registered, error) {
	wanted, err := newLayout(e.tables, inputs)
	if err != nil {
		return registered{}, err
	}
	id, refusal := e.register(wanted.text)
	if !errors.Is(refusal, serde.ErrMisconfigured) {
		return registered{wanted, id}, refusal
	}
	holding, err := newLayout(e.tables, holdingInputs(e.tables, inputs))
	if err != nil || holding.text == wanted.text {
		return registered{}, refusal
	}
	id, err = e.register(holding.text)
	if err == nil {
		e.log.Warn("the registry refuses a field's new type, so the output has a union of the old and the new; "+
			"for the new one alone, set the compatibility of the output's subject to NONE, and start the join with a higher --generation", "cause", refusal)
	} else if errors.Is(err, serde.ErrMisconfigured) {
		err = refusal
	}
	return registered{holding, id}, err
}

// newestInputs asks the registry for each table's versions. Those that are met are by table.
func newestInputs(ctx context.Context, tables []*table, met [][]*record.Schema) ([]input, error) {
	inputs := make([]input, len(tables))
	for i, t := range tables {
		versions, err := t.topic.Versions(ctx, met[i]...)
		switch {
		case err != nil:
			return nil, err
		case len(versions) == 0:
			return nil, fmt.Errorf("the registry no longer has a schema for topic %q; restore subject %q", t.topic.Name, t.topic.Name+"-value")
		case versions[0].OfTable: // what only its older rows have is gone from the table
			inputs[i] = input{versions, avroconv.Merge(versions[0].Type)}
		default:
			inputs[i] = input{versions, avroconv.Merge(record.Types(versions)...)}
		}
	}
	return inputs, nil
}

func holdingInputs(tables []*table, inputs []input) []input {
	holding := slices.Clone(inputs)
	for i, in := range inputs {
		types := record.Types(in.versions)
		for _, version := range in.versions {
			// The output may have a field as nullable because `fields` did not find it in an older version.
			if len(tables[i].fields) > 0 {
				types = append(types, version.Only(tables[i].fields))
			}
		}
		holding[i].rows = avroconv.Hold(types...)
	}
	return holding
}

// retyped gives a record's fields the types that they have in another version.
func retyped(newest, own *avrowire.Type) *avrowire.Type {
	if newest.Kind != avrowire.Record || own.Kind != avrowire.Record {
		return own
	}
	out := newest.Only(nil)
	for i, j := range newest.Places(own) {
		switch f := &out.Fields[i]; {
		case j >= 0:
			f.Type, f.Default, f.HasDefault = own.Fields[j].Type, own.Fields[j].Default, own.Fields[j].HasDefault
		case !f.HasDefault:
			f.Type, f.Default, f.HasDefault = avrowire.Nullable(f.Type), nil, true
		}
	}
	return out
}
