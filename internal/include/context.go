package include

import (
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

// eventLookups are the look-ups of one event. Those that it does not need are nil.
type eventLookups struct {
	author, other authorLookups
	pds           *lookup
	refs          [maxRefs]refLookups
	waits         []wait // for those that had not ended
}

type authorLookups struct{ handle, profile *lookup }

type refLookups struct {
	record *lookup
	author authorLookups
}

type wait struct {
	done  <-chan struct{}
	until time.Time
}

// askLocked finds the look-ups of an event, and queues those that have not ended.
func (c *Cache) askLocked(owner string, e *eventFields, now time.Time, found *eventLookups) {
	*found = eventLookups{waits: found.waits[:0]}
	ask := func(k kind, did []byte, path string) *lookup {
		l := c.lookupLocked(k, did, path, now)
		if l.work != nil {
			found.waits = append(found.waits, wait{l.work.done, c.requestLocked(owner, l, now)})
		}
		return l
	}
	askAuthor := func(did []byte) authorLookups {
		return authorLookups{ask(kindHandle, did, ""), ask(kindProfile, did, "")}
	}
	if e.did != nil && e.parts&Author != 0 {
		found.author = askAuthor(e.did)
	}
	if e.did != nil && len(e.blobs) > 0 {
		found.pds = ask(kindPDS, e.did, "")
	}
	for i, uri := range e.refs {
		did := []byte(uri.Authority)
		found.refs[i] = refLookups{ask(kindRecord, did, uri.Collection+"/"+uri.RKey), askAuthor(did)}
	}
	if e.other != nil {
		found.other = askAuthor(e.other)
	}
}

// appendContext appends a comma and the member context, from the look-ups that have a result by now.
func appendContext(b []byte, e *eventFields, found *eventLookups) (_ []byte, complete bool) {
	var missing Parts
	b = append(b, `,"context":{`...)
	if e.did != nil && e.parts&Author != 0 {
		if b, complete = found.author.append(b, "author"); !complete {
			missing |= Author
		}
	}
	if e.did != nil && e.parts&Links != 0 {
		if b, complete = appendLinks(b, e, found.pds); !complete {
			missing |= Links
		}
	}
	if e.parts&Refs != 0 {
		if b, complete = appendRefs(b, e, found); !complete {
			missing |= Refs
		}
	}
	if e.other != nil {
		if b, complete = found.other.append(append(appendKey(b, "accounts"), '{'), string(e.other)); !complete {
			missing |= Accounts
		}
		b = append(b, '}')
	}
	if missing != 0 {
		b = append(appendKey(b, "missing"), '[')
		for i, name := range partNames {
			if missing&(1<<i) != 0 {
				b = append(dagcbor.AppendString(b, name), ',')
			}
		}
		b[len(b)-1] = ']'
	}
	return append(b, '}'), missing == 0
}

// appendKey starts a member of an object. The name must need no escaping.
func appendKey(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), name...), `":`...)
}

// append adds a member with as much as is known of the account, or nothing if nothing is.
func (a authorLookups) append(b []byte, name string) (_ []byte, complete bool) {
	handle, hasHandle := a.handle.value()
	profile, hasProfile := a.profile.value()
	if !hasHandle && profile == "" {
		return b, false
	}
	if !hasHandle {
		handle = `"` + syntax.InvalidHandle + `"`
	}
	b = append(append(append(appendKey(b, name), `{"handle":`...), handle...), profile...)
	return append(b, '}'), hasHandle && hasProfile
}

func appendLinks(b []byte, e *eventFields, pds *lookup) (_ []byte, complete bool) {
	b = append(appendKey(b, "links"), '{')
	if web := WebURL(string(e.uri)); web != "" {
		b = append(append(append(b, `"web":"`...), web...), '"')
	}
	b = append(append(append(appendKey(b, "profile"), `"`+profileURL...), e.did...), `","blobs":[`...)
	if pds == nil {
		return append(b, "]}"...), true
	}
	base, ok := pds.value()
	if !ok {
		return append(b, "]}"...), false
	}
	for _, blob := range e.blobs {
		b = dagcbor.AppendString(append(b, `{"cid":`...), blob.cid)
		b = dagcbor.AppendString(append(b, `,"mimeType":`...), blob.mimeType)
		b = dagcbor.AppendString(append(b, `,"url":`...), blobURL(base, string(e.did), blob.cid))
		b = append(b, "},"...)
	}
	return append(b[:len(b)-1], "]}"...), true
}

func appendRefs(b []byte, e *eventFields, found *eventLookups) (_ []byte, complete bool) {
	b, complete = append(appendKey(b, "refs"), '{'), true
	for i, uri := range e.refs {
		members, ok := found.refs[i].record.value()
		switch {
		case ok && members == "":
			b = append(appendKey(b, uri.String()), "null"...)
		case ok:
			b = append(append(appendKey(b, uri.String()), '{'), members...)
			b, ok = found.refs[i].author.append(b, "author")
			b = append(b, '}')
		}
		complete = complete && ok
	}
	return append(b, '}'), complete
}
