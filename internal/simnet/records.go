package simnet

import (
	"time"
)

// Bluesky's busiest collections.
const (
	Posts   = "app.bsky.feed.post"
	Likes   = "app.bsky.feed.like"
	Reposts = "app.bsky.feed.repost"
	Follows = "app.bsky.graph.follow"
)

// These collections make sets of accounts, as Follows does.
const (
	Lists        = "app.bsky.graph.list"
	ListItems    = "app.bsky.graph.listitem"
	StarterPacks = "app.bsky.graph.starterpack"
	Blocks       = "app.bsky.graph.block"
)

func createNow(collection string, r Record) Op {
	r["createdAt"] = datetime(time.Now())
	return Create(collection, r)
}

func (w Written) ref() Record { return Record{"uri": w.URI, "cid": w.CID} }

// Post creates a post. Like the functions below, it returns an Op whose Record can be added to.
func Post(text string) Op { return createNow(Posts, Record{"text": text, "langs": []string{"en"}}) }

// Reply creates a post under another.
func Reply(to Written, text string) Op {
	op := Post(text)
	op.Record["reply"] = Record{"root": to.ref(), "parent": to.ref()}
	return op
}

// Mention creates a post that opens with an account's handle.
func Mention(a *Account, text string) Op {
	name := "@" + a.Handle()
	op := Post(name + " " + text)
	op.Record["facets"] = []Record{{
		"index":    Record{"byteStart": 0, "byteEnd": len(name)},
		"features": []Record{{"$type": "app.bsky.richtext.facet#mention", "did": a.DID}},
	}}
	return op
}

// Like creates a like.
func Like(subject Written) Op { return createNow(Likes, Record{"subject": subject.ref()}) }

// Repost creates a repost.
func Repost(subject Written) Op { return createNow(Reposts, Record{"subject": subject.ref()}) }

// Follow creates a follow.
func Follow(did string) Op { return createNow(Follows, Record{"subject": did}) }

// List makes an empty list.
func List(name string) Op {
	return createNow(Lists, Record{"name": name, "purpose": "app.bsky.graph.defs#curatelist"})
}

// ListItem puts an account on a list.
func ListItem(list Written, did string) Op {
	return createNow(ListItems, Record{"list": list.URI, "subject": did})
}
