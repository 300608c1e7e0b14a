package match_test

import (
	"fmt"
	"log"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/match"
)

// An Index finds the subscriptions that want an event.
func Example() {
	var index match.Index
	for id, filter := range map[uint64]match.Filter{
		1: {Keywords: []string{"#caturday"}, Where: `!has(record.reply)`},
		2: {Keywords: []string{"dog"}},
	} {
		set, err := match.Compile([]match.Filter{filter})
		if err != nil {
			log.Fatal(err)
		}
		index.Put(id, set)
	}

	record, err := cbor.Marshal(map[string]string{"text": "Happy #Caturday!"})
	if err != nil {
		log.Fatal(err)
	}
	post := &match.Event{
		Kind: "commit", Operation: "create", Record: record,
		DID: []byte("did:web:alice.example"), Collection: []byte("app.bsky.feed.post"),
	}
	for _, hit := range index.Match(post, nil) {
		fmt.Println("subscription", hit.ID, "matched", hit.Matched)
	}
	// Output: subscription 1 matched [#caturday]
}
