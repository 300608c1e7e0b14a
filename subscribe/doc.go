// Package subscribe reads an atproto event stream, of repositories or of labels, and reconnects for ever.
//
// A [Stream] passes on each sequenced [Frame] in order and reports a [Gap] wherever it knows that
// events may be missing. It checks envelopes, limits and sequence numbers, but no signatures. Most
// frames are wanted by nobody, so one goroutine reads and parses them in a reused buffer, without
// allocating, and the caller copies the few that it keeps.
//
// # Faults
//
// A frame with a good sequence number and bad content is passed on as [Invalid]. One that is
// oversized, text, unparsable or out of order ends the connection, in case it was damaged on the
// way. The third time at one position, the stream stays connected and steps over just that frame.
//
// A host may instead hang up, send an error or stall at one position, which looks the same as an
// outage. After three such failures, every second connection is a probe: it asks for a later cursor.
// The stream moves to that cursor only if the probe brings events and the true position then fails
// once more, so an outage of any length loses nothing.
//
// Sockets can stall while still answering pings, so a host that has been busy must keep sending
// events. A quiet host is pinged, and redialled at long intervals.
//
// # Resuming
//
// Hosts often send no error when they cannot serve a cursor, so the first event is checked too. One
// behind the cursor means that the numbering was reset, and one far ahead that events have expired.
// A host that has sent no event yet gives no cursor to resume from. Its history is then read from
// the start, for a few seconds at most, and events older than the first connection are skipped.
//
// Stream.mu is the only lock, and no callback runs while it is locked.
package subscribe
