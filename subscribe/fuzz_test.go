package subscribe

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

type libraryLink []byte

func (l *libraryLink) UnmarshalCBOR(data []byte) error {
	var tag cbor.Tag
	err := cbor.Unmarshal(data, &tag)
	if content, _ := tag.Content.([]byte); len(content) > 0 {
		*l = content[1:]
	}
	return err
}

type libraryOp struct {
	Action string      `cbor:"action"`
	Path   string      `cbor:"path"`
	CID    libraryLink `cbor:"cid"`
	Prev   libraryLink `cbor:"prev"`
}

var library, _ = cbor.DecOptions{
	MaxNestedLevels: 256, UTF8: cbor.UTF8DecodeInvalid, DupMapKey: cbor.DupMapKeyEnforcedAPF,
	FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
}.DecMode()

type rawFields map[string]cbor.RawMessage

// field is the zero value if the field is absent or of another type.
func field[T any](from rawFields, key string) (value T) {
	_ = library.Unmarshal(from[key], &value)
	return value
}

// compareWithLibrary checks that whatever Parse made of a message is what fxamacker/cbor sees in it.
func compareWithLibrary(t *testing.T, raw []byte) {
	var got Frame
	fault := got.Parse(raw)
	if errors.Is(fault, errUnparsable) {
		return
	}
	var header, body rawFields
	rest, err := library.UnmarshalFirst(raw, &header)
	if err == nil {
		err = library.Unmarshal(rest, &body)
	}
	if _, twice := errors.AsType[*cbor.DupMapKeyError](err); twice {
		return
	}
	if err != nil {
		t.Fatalf("Parse took what the library refuses: %v", err)
	}
	want := Frame{Raw: raw}
	if seq, name := field[int64](body, "seq"), field[string](header, "t"); seq > 0 && seq < 1<<53 && name != "#info" && field[int](header, "op") == 1 {
		want.Seq = seq
		want.Kind = Kind(1 + slices.Index([]string{"#commit", "#sync", "#identity", "#account", "#labels"}, name))
	}
	if fault != nil && want.Seq != 0 {
		want.Kind = Invalid
	}
	fillFromLibrary(&want, body)
	if want.Kind == Commit {
		compareOps(t, &got, body)
		want.Ops, want.Withheld = got.Ops, got.Withheld
	}
	if want.notice, want.payload = got.notice, got.payload; !reflect.DeepEqual(tidy(got), tidy(want)) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
	if clone := got.CopyTo(new(Frame)); !reflect.DeepEqual(*clone, got) {
		t.Fatalf("the clone is %+v", clone)
	}
}

// tidy makes what is empty nil.
func tidy(f Frame) Frame {
	for _, v := range []any{&f.Ops, &f.Labels, &f.Status, &f.Since, &f.Blocks} {
		if list := reflect.ValueOf(v).Elem(); list.Len() == 0 {
			list.SetZero()
		}
	}
	return f
}

func fillFromLibrary(f *Frame, body rawFields) {
	text := func(key string) []byte { return []byte(field[string](body, key)) }
	switch f.Kind {
	case Commit:
		f.DID, f.Time, f.Rev, f.Since = text("repo"), text("time"), text("rev"), text("since")
		f.Commit, f.PrevData = field[libraryLink](body, "commit"), field[libraryLink](body, "prevData")
		f.Blocks = field[[]byte](body, "blocks")
	case Sync:
		f.DID, f.Time, f.Rev, f.Blocks = text("did"), text("time"), text("rev"), field[[]byte](body, "blocks")
	case Identity:
		f.DID, f.Time = text("did"), text("time")
	case Account:
		f.DID, f.Time, f.Active, f.Status = text("did"), text("time"), field[bool](body, "active"), text("status")
	case Labels:
		for _, label := range field[[]cbor.RawMessage](body, "labels") {
			f.Labels = append(f.Labels, label)
		}
	}
}

// compareOps checks that the operations are the frame's, in order, and that Withheld is set if any were left out.
func compareOps(t *testing.T, f *Frame, body rawFields) {
	rest := f.Ops
	listed := field[[]cbor.RawMessage](body, "ops")
	for _, raw := range listed {
		var want libraryOp
		err := library.Unmarshal(raw, &want)
		if _, twice := errors.AsType[*cbor.DupMapKeyError](err); twice {
			return
		}
		if len(rest) > 0 && rest[0].Action == want.Action && string(rest[0].Path) == want.Path &&
			bytes.Equal(rest[0].Prev, want.Prev) && (want.Action == "delete" || bytes.Equal(rest[0].CID, want.CID)) {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 || f.Withheld != (len(f.Ops) < len(listed) || field[bool](body, "tooBig")) {
		t.Fatalf("operations %+v, withheld %t", f.Ops, f.Withheld)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range samples() {
		f.Add(c.raw)
	}
	f.Add(commit(1, fields{"ops": []any{5, operation()}, "tooBig": true}))
	f.Fuzz(compareWithLibrary)
}
