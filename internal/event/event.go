// Package event is what a webhook carries: one event's fields, its id and its JSON.
package event

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/hookd/hookd/match"
)

// The kinds of event.
const (
	KindCommit   = "commit"
	KindIdentity = "identity"
	KindAccount  = "account"
	KindSync     = "sync"
	KindLabel    = "label"
	KindMember   = "member"
	KindGap      = "gap"
)

// The operations of a commit.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
)

// How much of an event was checked.
const (
	ProofComplete = "complete"
	ProofSigned   = "signed"
	ProofNone     = "none"
)

// Why something may be missing.
const (
	GapExpired    = "expired"
	GapUpstream   = "upstream"
	GapLoading    = "loading"
	GapChain      = "chain"
	GapDamaged    = "damaged"
	GapUnverified = "unverified"
	GapPurged     = "purged"
)

// An Event is ready to be matched and encoded. Held events are stored as CBOR under these field names.
type Event struct {
	match.Event
	Prev      []byte // binary CID of the record before, if known
	Gap       *Gap
	SetName   string   // For a member event, this is the set as filters name it.
	OtherSets []uint32 // For a member event, the account was in these already when it joined.
	// Salt goes into the id of an event that is sent again on purpose, such as a record after a sync.
	// Without it, a receiver that drops repeated ids would drop the event.
	Salt string
}

// A Gap says that events between two times may be missing.
type Gap struct {
	Reason   string
	From, To time.Time // From is zero if unknown
	Dropped  uint64    // 0 if unknown
}

// NewGap makes a gap event, about one account or, if did is empty, all.
func NewGap(did string, gap Gap) *Event {
	return &Event{
		Event: match.Event{Kind: KindGap, DID: []byte(did), Time: Timestamp(gap.To), Live: true, Proof: ProofNone},
		Gap:   &gap,
	}
}

// Timestamp formats a time as events carry it.
func Timestamp(t time.Time) []byte { return t.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000Z") }

// IsMarker reports whether the event is about a whole account.
func (e *Event) IsMarker() bool {
	return e.Kind == KindIdentity || e.Kind == KindAccount || e.Kind == KindSync
}

// IsAccountDeletion reports whether the event says that its account was deleted.
func (e *Event) IsAccountDeletion() bool {
	return e.Kind == KindAccount && !e.Active && e.Status == "deleted"
}

// Path is where a commit's record is in its repository.
func (e *Event) Path() string { return string(e.Collection) + "/" + string(e.RKey) }

// URI names a commit's record.
func (e *Event) URI() string {
	return "at://" + string(e.DID) + "/" + string(e.Collection) + "/" + string(e.RKey)
}

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// ID depends only on what every relay passes on unchanged, so two instances agree on it.
func (e *Event) ID() string {
	b := appendFields(make([]byte, 0, 256), e.Kind, e.Salt)
	b = appendFields(b, e.DID)
	switch e.Kind {
	case KindCommit:
		b = appendFields(b, e.Rev, e.Collection, e.RKey, e.CID)
	case KindSync:
		b = appendFields(b, e.Rev)
	case KindIdentity:
		b = appendFields(b, e.Time)
	case KindAccount:
		b = appendFields(b, string(e.Time), strconv.FormatBool(e.Active), e.Status)
	case KindLabel:
		l := e.Label
		b = appendFields(b, l.Src, l.URI, l.CID, l.Val, strconv.FormatBool(l.Neg), l.Cts, l.Exp)
	case KindMember:
		b = appendFields(b, e.SetName, strconv.FormatBool(e.Active))
	case KindGap:
		b = appendFields(b, e.Gap.Reason, strconv.FormatUint(e.Gap.Dropped, 10))
		if e.Salt == "" {
			b = appendFields(b, Timestamp(e.Gap.From), e.Time)
		}
	}
	sum := sha256.Sum256(b)
	return "evt_" + idEncoding.EncodeToString(sum[:15])
}

func appendFields[T string | []byte](b []byte, fields ...T) []byte {
	for _, field := range fields {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return b
}

// SentAt returns the time in a frame, unless that is invalid or later than readAt. A gap starts at such a time,
// because a reader that is catching up misses what was sent long before it was reading.
func SentAt(datetime []byte, readAt time.Time) time.Time {
	if sent, err := time.Parse(time.RFC3339Nano, string(datetime)); err == nil && sent.Before(readAt) {
		return sent
	}
	return readAt
}
