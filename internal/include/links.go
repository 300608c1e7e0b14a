package include

import (
	"net/url"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const profileURL = "https://bsky.app/profile/"

// WebURL returns the page on bsky.app of a DID or an at:// URI, or "" if it has none.
func WebURL(subject string) string {
	did, path, _ := strings.Cut(strings.TrimPrefix(subject, "at://"), "/")
	collection, rkey, _ := strings.Cut(path, "/")
	var before, between string
	switch collection {
	case "", profileCollection:
		before, rkey = profileURL, ""
	case "app.bsky.feed.post":
		before, between = profileURL, "/post/"
	case "app.bsky.feed.generator":
		before, between = profileURL, "/feed/"
	case "app.bsky.graph.list":
		before, between = profileURL, "/lists/"
	case "app.bsky.graph.starterpack":
		before, between = "https://bsky.app/starter-pack/", "/"
	}
	if before == "" || !syntax.IsDID(did) || between != "" && !syntax.IsRecordKey(rkey) {
		return ""
	}
	return before + did + between + rkey
}

func blobURL(pds, did, cid string) string {
	return pds + "/xrpc/com.atproto.sync.getBlob?did=" + strings.ReplaceAll(did, "%", "%25") + "&cid=" + url.QueryEscape(cid)
}
