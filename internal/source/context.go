package source

import (
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/subscribe"
)

// A ContextCache is told what the stream shows to have changed. The methods are those of include.Cache.
type ContextCache interface {
	RecordChanged(did, collection, rkey []byte)
	AccountChanged(did []byte)
	Clear()
}

// forgetContext drops from the cache what new items show to have changed. It must follow findKeys, which makes the
// resolver forget. A relay's commits are left to its reader, because most of them never become items.
func (r *Repos) forgetContext(items []*item) {
	for _, it := range items {
		switch {
		case it.gap != nil:
			r.Context.Clear()
		case it.Row != nil && it.Row.Kind == event.KindCommit:
			r.Context.RecordChanged([]byte(it.DID), []byte(it.Row.Collection), []byte(it.Row.RKey))
		case it.Row != nil, it.Frame != nil && it.Frame.Kind != subscribe.Commit:
			r.Context.AccountChanged([]byte(it.DID))
		}
	}
}
