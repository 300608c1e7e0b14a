package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
)

// etagOf hashes a subscription's settings and state, so it needs no storage and is the same after a restart.
// The secret goes in too, which keeps a header's value from being guessed by its hash.
func etagOf(sub *subscription.Subscription) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode([]any{lifecycle.Describe(sub), sub.Headers, sub.Secret}) // They have only plain fields.
	return fmt.Sprintf(`"%x"`, h.Sum(nil)[:12])
}

// checkConditions applies If-Match and If-None-Match to the subscription that a call would change, which is nil if
// there is none. A PDS does not pass those headers on, so XRPC takes the first as a parameter too.
func (c *call) checkConditions(sub *subscription.Subscription) error {
	header := func(name string) string { return strings.Join(c.web.Request().Header.Values(name), ",") }
	match, noneMatch := cmp.Or(header("If-Match"), c.web.QueryParam("ifMatch")), header("If-None-Match")
	switch {
	case match != "" && sub == nil:
		return refuse(http.StatusPreconditionFailed, "the subscription has been deleted or renamed since you read it")
	case match != "" && !listsETag(match, etagOf(sub)):
		return refuse(http.StatusPreconditionFailed, "the subscription has changed since you read it; read it again, and make your change to that")
	case noneMatch != "" && sub != nil && listsETag(noneMatch, etagOf(sub)):
		return refuse(http.StatusPreconditionFailed, "a subscription with this name exists already")
	}
	return nil
}

// listsETag also takes a tag whose quotes a shell has removed, or that a compressing proxy has marked as weak.
func listsETag(list, etag string) bool {
	for tag := range strings.SplitSeq(list, ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		if tag == "*" || strings.Trim(tag, `"`) == strings.Trim(etag, `"`) {
			return true
		}
	}
	return false
}
