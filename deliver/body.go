package deliver

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"time"
)

const (
	typeEvents    = "events"
	typePing      = "ping"
	typeChallenge = "challenge"
	typePost      = "post"

	envelopeEnd = "]}"

	timestampLayout = "2006-01-02T15:04:05.000Z"
)

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// envelope writes a request's body around events, which are joined by commas.
func envelope(t *Target, kind string, at time.Time, challenge string, events []byte) []byte {
	id, _ := json.Marshal(t.ID) // Encoding a string cannot fail.
	body := make([]byte, 0, 96+len(id)+len(events))
	body = append(append(body, `{"type":"`...), kind...)
	body = at.UTC().AppendFormat(append(body, `","timestamp":"`...), timestampLayout)
	body = append(append(body, `","subscription":`...), id...)
	if challenge != "" {
		body = append(append(append(body, `,"challenge":"`...), challenge...), '"')
	}
	body = append(append(body, `,"events":[`...), events...)
	return append(body, envelopeEnd...)
}

// envelopeSize is the size of a batch's body without its events.
func envelopeSize(t *Target) int {
	return len(envelope(t, typeEvents, time.Time{}, "", nil))
}

// webhookID derives the id from the body, which includes the subscription's id. The generation gives
// a replay other ids than the first delivery, so that a receiver does not drop it as a repeat.
func webhookID(generation uint64, body []byte) string {
	h := sha256.New()
	h.Write(binary.BigEndian.AppendUint64(nil, generation))
	h.Write(body)
	return formatID(h.Sum(nil))
}

func formatID(sum []byte) string { return "msg_" + idEncoding.EncodeToString(sum[:16]) }

// emptyBatch builds a ping or a challenge. Neither is retried, so each has an id of its own.
func emptyBatch(t *Target, kind, challenge string) *batch {
	var nonce [16]byte
	rand.Read(nonce[:])
	body := envelope(t, kind, time.Now(), challenge, nil)
	return &batch{target: t, kind: kind, id: formatID(nonce[:]), body: body, size: len(body)}
}
