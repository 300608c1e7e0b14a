package verify

import (
	"fmt"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	labelVersion = 1
	maxLabelVal  = 128
	maxLabelURI  = 8192
)

// A Label is a labeler's signed statement about an account or a record.
type Label struct {
	Src      string // the labeler's DID
	URI      string // what is labelled
	CID      string // the version of it, or empty for all
	Val      string
	Cts, Exp string // when it was made, and when it lapses, if ever
	Neg      bool   // it withdraws an earlier label
}

// CheckLabel decodes one label from a #labels message, and checks that labeler is its source and
// that key signed it. Every error is or wraps a [Rejection].
//
// The signature covers the schema's fields exactly as they arrived: some labelers sign and send
// `neg: false` and others leave it out, so normalising either way would break one kind.
func CheckLabel(raw []byte, labeler string, key *Key) (Label, error) {
	fields, err := appendFields(make([]field, 0, 10), raw)
	if err != nil {
		return Label{}, fmt.Errorf("%w: %w", errLabel, err)
	}
	var l Label
	version := int64(labelVersion)
	schema := fields[:0]
	for _, f := range fields {
		s := dagcbor.NewScanner(f.value)
		switch string(f.name) {
		case "src":
			l.Src = string(s.Text())
		case "uri":
			l.URI = string(s.Text())
		case "val":
			l.Val = string(s.Text())
		case "cts":
			l.Cts = string(s.Text())
		case "cid":
			l.CID = optionalText(&s)
		case "exp":
			l.Exp = optionalText(&s)
		case "neg":
			l.Neg = !s.Null() && s.Bool()
		case "ver":
			version = s.Int()
		case "sig":
		default:
			continue
		}
		if s.Err() != nil {
			return Label{}, fmt.Errorf("%w: %s: %w", errLabel, f.name, s.Err())
		}
		schema = append(schema, f)
	}
	if version != labelVersion {
		return Label{}, fmt.Errorf("%w: unknown version %d", errLabel, version)
	}
	if name := l.invalidField(); name != "" {
		return Label{}, fmt.Errorf("%w: %s is missing or invalid", errLabel, name)
	}
	if l.Src != labeler {
		return Label{}, errLabelSource
	}
	if !key.signedFields(schema) {
		return Label{}, ErrSignature
	}
	return l, nil
}

func optionalText(s *dagcbor.Scanner) string {
	if s.Null() {
		return ""
	}
	return string(s.Text())
}

func (l *Label) invalidField() string {
	switch {
	case !syntax.IsDID(l.Src):
		return "src"
	case l.URI == "" || len(l.URI) > maxLabelURI:
		return "uri"
	case l.CID != "" && !syntax.IsCIDText(l.CID):
		return "cid"
	case l.Val == "" || len(l.Val) > maxLabelVal:
		return "val"
	case !syntax.IsDatetime(l.Cts):
		return "cts"
	case l.Exp != "" && !syntax.IsDatetime(l.Exp):
		return "exp"
	}
	return ""
}
