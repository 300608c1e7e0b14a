package match

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

const (
	eventType  = "hookd.Event"
	commitType = "hookd.Commit"
)

func recordType() *cel.Type { return cel.MapType(cel.StringType, cel.DynType) }

// eventTypes tells CEL's checker the shape of event, so that a misspelt field is refused at
// registration. At run time each object is a map.
type eventTypes struct{ *types.Registry }

func eventFields(typeName string) map[string]*cel.Type {
	text, flag := cel.StringType, cel.BoolType
	switch typeName {
	case eventType:
		return map[string]*cel.Type{
			"kind": text, "did": text, "time": text, "live": flag, "proof": text,
			"commit":   cel.ObjectType(commitType),
			"identity": cel.ObjectType("hookd.Identity"),
			"account":  cel.ObjectType("hookd.Account"),
			"sync":     cel.ObjectType("hookd.Sync"),
			"label":    cel.ObjectType("hookd.Label"),
			"member":   cel.ObjectType("hookd.Member"),
		}
	case commitType:
		return map[string]*cel.Type{"rev": text, "operation": text, "collection": text, "rkey": text, "uri": text, "cid": text, "record": recordType()}
	case "hookd.Identity":
		return map[string]*cel.Type{"handle": text}
	case "hookd.Account":
		return map[string]*cel.Type{"active": flag, "status": text}
	case "hookd.Member":
		return map[string]*cel.Type{"active": flag}
	case "hookd.Sync":
		return map[string]*cel.Type{"rev": text}
	case "hookd.Label":
		return map[string]*cel.Type{"src": text, "uri": text, "cid": text, "val": text, "neg": flag, "cts": text, "exp": text}
	}
	return nil
}

func (p eventTypes) FindStructType(name string) (*types.Type, bool) {
	if eventFields(name) != nil {
		return types.NewTypeTypeWithParam(cel.ObjectType(name)), true
	}
	return p.Registry.FindStructType(name)
}

func (p eventTypes) FindStructFieldNames(name string) ([]string, bool) {
	if fields := eventFields(name); fields != nil {
		return slices.Sorted(maps.Keys(fields)), true
	}
	return p.Registry.FindStructFieldNames(name)
}

func (p eventTypes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if known := eventFields(name)[field]; known != nil {
		return &types.FieldType{Type: known}, true
	}
	return p.Registry.FindStructFieldType(name, field)
}

// object is a JSON object, as CEL takes one.
type object = map[string]any

// variables holds event and record for the expressions of one evaluation, each built at most once.
type variables struct {
	event   object
	record  object // nil if the event has none that can be read
	decoded bool
	tooBig  bool
}

func (v *variables) bind(ev *evaluation, w *where, proof string) cel.Activation {
	if w.readsRecord && !v.decoded {
		v.decoded, v.tooBig = true, ev.record.read().values > maxWhereValues
		if !v.tooBig {
			v.record = decodeRecord(&ev.record)
		}
	}
	if w.readsEvent {
		if v.event == nil {
			v.event = eventObject(&ev.event)
		}
		v.event["proof"] = proof
		if v.record != nil || v.tooBig {
			v.event["commit"].(object)["record"], _ = v.ResolveName("record")
		}
	}
	return v
}

// ResolveName gives a missing record the value unknown. An empty map would make !has(record.reply) true
// of every delete on the network, and an error would be counted for each of them.
func (v *variables) ResolveName(name string) (any, bool) {
	switch {
	case name == "event":
		return v.event, true
	case name == "record" && v.tooBig:
		return types.NewErr("the record has too many values"), true
	case name == "record" && v.record == nil:
		return types.NewUnknown(0, nil), true
	case name == "record":
		return v.record, true
	}
	return nil, false
}

func (v *variables) Parent() cel.Activation { return nil }

// decodeRecord converts to JSON first, so that an expression sees exactly what a receiver would.
func decodeRecord(r *record) object {
	if !r.deliverable() {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(r.json))
	decoder.UseNumber() // CEL turns a whole json.Number into an int
	var record object
	if decoder.Decode(&record) != nil {
		return nil
	}
	return record
}

func eventObject(e *Event) object {
	var body object
	optional := func(name, value string) {
		if value != "" {
			body[name] = value
		}
	}
	switch kindOf(e.Kind) {
	case kindCommit:
		body = object{
			"rev": string(e.Rev), "operation": e.Operation, "collection": string(e.Collection), "rkey": string(e.RKey),
			"uri": "at://" + string(e.DID) + "/" + string(e.Collection) + "/" + string(e.RKey),
		}
		if len(e.CID) > 0 {
			body["cid"] = string(dagcbor.AppendCID(nil, e.CID))
		}
	case kindIdentity:
		body = object{"handle": e.Handle}
	case kindAccount:
		body = object{"active": e.Active}
		optional("status", e.Status)
	case kindMember:
		body = object{"active": e.Active}
	case kindSync:
		body = object{"rev": string(e.Rev)}
	case kindLabel:
		l := e.Label
		body = object{"src": l.Src, "uri": l.URI, "val": l.Val, "neg": l.Neg, "cts": l.Cts}
		optional("cid", l.CID)
		optional("exp", l.Exp)
	}
	return object{"kind": e.Kind, "did": string(e.DID), "time": string(e.Time), "live": e.Live, e.Kind: body}
}
