// Package subscribe reads an atproto event stream, of repositories or of labels, and never gives up on it.
//
// A [Stream] hands over each sequenced [Frame] in order and reports a [Gap] wherever it knows that
// events may be missing. It checks envelopes, limits and sequence numbers, and no signatures: most
// frames are wanted by nobody, so one goroutine reads and parses them in a reused buffer, without
// allocating, and the caller clones the few that it keeps.
//
// # Faults
//
// A frame with a good sequence number and bad content is passed on as [Invalid]. One that is
// oversized, text, unparsable or out of order ends the connection, in case it was damaged on the
// way. The third time at one position, the stream stays connected and steps over just that frame.
//
// A host may instead hang up, send an error or stall at one position, which looks the same as an
// outage. After three such failures every other attempt is a trial of a later cursor. The stream
// moves there only if the trial brings events and the true position then fails once more, so an
// outage of any length loses nothing.
//
// Sockets can stall while still answering pings, so a host that has been busy must keep sending
// events. A quiet host is pinged, and redialled at long intervals.
//
// # Resuming
//
// Hosts often say nothing when they cannot serve a cursor, so the first event is judged too: one
// behind the cursor means that the numbering was reset, and one far ahead that events have expired.
// A host that has sent no event yet gives no cursor to resume from. Its history is read from the
// start, for a few seconds at most, passing over whatever predates the first connection.
package subscribe
