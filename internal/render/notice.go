package render

import (
	"cmp"
	"errors"
)

// samplePost is the event on which a custom expression is tested.
const samplePost = `{"id":"evt_test","kind":"commit","did":"did:web:example.com","time":"2026-01-01T00:00:00.000Z","live":true,"proof":"none",` +
	`"commit":{"rev":"3test2222222a","operation":"create","collection":"app.bsky.feed.post","rkey":"test",` +
	`"uri":"at://did:web:example.com/app.bsky.feed.post/test","cid":"bafyreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku",` +
	`"record":{"$type":"app.bsky.feed.post","text":"This is a test from hookd.","langs":["en"],"createdAt":"2026-01-01T00:00:00.000Z"}},` +
	`"context":{"author":{"handle":"example.com","displayName":"hookd"},` +
	`"links":{"web":"https://bsky.app/profile/did:web:example.com/post/test","profile":"https://bsky.app/profile/did:web:example.com","blobs":[]},"refs":{}}}`

// alertTitles are by an alert's reason.
var alertTitles = map[string]struct {
	icon, title string
	color       int
}{
	"failing":    {"🔴", "Deliveries are failing", red},
	"disabled":   {"⛔", "A subscription was disabled", red},
	"deadLetter": {"⚠️", "An event could not be delivered", amber},
	"gap":        {"⚠️", "Events may be missing", amber},
	"recovered":  {"✅", "Working again", green},
	"upstream":   {"🔴", "The upstream is not delivering", red},
	"disk":       {"🔴", "The disk needs attention", red},
}

// Test returns the message for testing a subscription, which is named by its name or id. A custom expression is given a
// made-up post, and Err is set if it makes no request of that.
func (r *Renderer) Test(subscription string) Message {
	if r.format != Custom {
		return notice(r.format, green, "✅", "hookd is connected", subscription, "This is a test. Matching events will be posted here.")
	}
	m := r.renderCustom([][]byte{[]byte(samplePost)})
	if m.Body == nil && m.Err == nil {
		m.Err = errors.New("the body expression gives null for the made-up post of a test, so nothing was sent")
	}
	return Message{Body: m.Body, ContentType: m.ContentType, Err: m.Err}
}

// Alert returns an alert as a message for Discord or Slack. subscription is a name or id, or empty for the server's alerts.
// The secrets of any URL in the texts are masked.
func Alert(format Format, subscription, reason, message string) Message {
	alert := alertTitles[reason]
	title := cmp.Or(alert.title, oneLine(reason, maxName), "Alert")
	return notice(format, cmp.Or(alert.color, amber), cmp.Or(alert.icon, "⚠️"), title, subscription, message)
}

func notice(format Format, color int, icon, title, subscription, message string) Message {
	const maxMessage = 1000
	heading := []span{text(icon + " "), bold(title), text(" · " + cmp.Or(oneLine(MaskText(subscription), maxName), "hookd"))}
	it := line(color, heading...)
	if message = oneLine(MaskText(message), maxMessage); message != "" {
		it.add(styleQuote, text(message))
	}
	body, _ := format.encode([]item{it}) // Its texts are too short not to fit.
	return Message{Body: body, ContentType: contentJSON}
}
