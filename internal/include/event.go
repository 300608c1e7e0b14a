package include

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/event"
)

const (
	maxRefs       = 5
	maxBlobs      = 50
	maxMediaBytes = 255 // of a blob's mimeType

	// mimeTypeKey lacks its first quote, because a search is slow if it starts with a common byte.
	mimeTypeKey = `mimeType":`

	// maxSearchDepth bounds the search of a record, which reads a value once for each level above it.
	maxSearchDepth = 16
)

// firstRefs are the places where Bluesky's records point at others. They come before any other URI in a record.
var firstRefs = []string{"reply.parent.uri", "reply.root.uri", "embed.record.uri", "embed.record.record.uri", "subject.uri"}

// eventFields are what an event's context is made from.
type eventFields struct {
	parts Parts
	did   []byte // nil for a label on something that is not an account's
	uri   []byte // of the record, or of what was labelled
	other []byte // the DID that Accounts describes, or nil
	blobs []blob
	refs  []syntax.URI
}

type blob struct{ cid, mimeType string }

// read reports whether the event takes context. It parses the record only if that may hold something of use.
func (e *eventFields) read(eventJSON []byte, parts Parts) bool {
	head, record, _ := bytes.Cut(eventJSON, []byte(`,"record":`))
	kind := string(member(head, `,"kind":"`))
	if parts == 0 || kind != event.KindCommit && kind != event.KindLabel {
		return false
	}
	*e = eventFields{parts: parts, did: didOrNil(member(head, `,"did":"`)), uri: member(head, `,"uri":"`), blobs: e.blobs[:0], refs: e.refs[:0]}
	if kind == event.KindLabel {
		if parts&Refs != 0 {
			e.addRef(string(e.uri))
		}
		if parts&Accounts != 0 {
			e.other = didOrNil(member(head, `{"src":"`))
		}
		return true
	}
	if parts&Links != 0 && bytes.Contains(record, []byte(mimeTypeKey)) {
		e.findBlobs(gjson.ParseBytes(record), maxSearchDepth)
	}
	if parts&Refs != 0 && bytes.Contains(record, []byte(`"at://`)) {
		parsed := gjson.ParseBytes(record)
		for _, path := range firstRefs {
			e.addRef(parsed.Get(path).Str)
		}
		e.findRefs(parsed, maxSearchDepth)
	}
	if parts&Accounts != 0 {
		e.other = didOrNil([]byte(gjson.GetBytes(record, "subject").Str))
	}
	return true
}

// member returns the string that follows the first opening, up to any quote. This is enough for the part of an event
// before its record: hookd wrote it without spaces, and a quote inside a string has a backslash before it.
func member(head []byte, opening string) []byte {
	_, rest, _ := bytes.Cut(head, []byte(opening))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

func didOrNil(text []byte) []byte {
	if !syntax.IsDID(text) {
		return nil
	}
	return text
}

func (e *eventFields) findBlobs(value gjson.Result, depth int) {
	if depth == 0 || value.Type != gjson.JSON || !strings.Contains(value.Raw, mimeTypeKey) {
		return
	}
	value.ForEach(func(key, child gjson.Result) bool {
		if key.Str == "mimeType" {
			if b, ok := blobOf(value); ok && !slices.Contains(e.blobs, b) {
				e.blobs = append(e.blobs, b)
			}
		}
		e.findBlobs(child, depth-1)
		return len(e.blobs) < maxBlobs
	})
}

// blobOf also reads the legacy form, which has a cid in place of a ref.
func blobOf(value gjson.Result) (blob, bool) {
	b := blob{mimeType: value.Get("mimeType").Str}
	if b.mimeType == "" || len(b.mimeType) > maxMediaBytes {
		return blob{}, false
	}
	if b.cid = value.Get("ref.$link").Str; b.cid == "" {
		b.cid = value.Get("cid").Str
	}
	return b, syntax.IsCIDText(b.cid)
}

func (e *eventFields) findRefs(value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.String && strings.HasPrefix(value.Str, "at://"):
		e.addRef(value.Str)
	case value.Type == gjson.JSON && depth > 0 && len(e.refs) < maxRefs:
		value.ForEach(func(_, child gjson.Result) bool {
			e.findRefs(child, depth-1)
			return len(e.refs) < maxRefs
		})
	}
}

// addRef leaves out a URI that has a handle in place of a DID, because the handle may have been another account's.
func (e *eventFields) addRef(text string) {
	if text == "" || len(e.refs) == maxRefs {
		return
	}
	if uri, err := syntax.ParseURI(text); err == nil && uri.RKey != "" && syntax.IsDID(uri.Authority) && !slices.Contains(e.refs, uri) {
		e.refs = append(e.refs, uri)
	}
}
