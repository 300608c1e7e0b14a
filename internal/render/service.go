package render

import (
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/guard"
)

const maxWait = time.Hour

var (
	discordHost = regexp.MustCompile(`^((ptb|canary)\.)?discord(app)?\.com$`)
	discordPath = regexp.MustCompile(`^/api(/v[0-9]+)?/webhooks/[0-9]+/[\w-]+/?$`)
	slackHost   = regexp.MustCompile(`^hooks\.slack(-gov)?\.com$`)
	slackPath   = regexp.MustCompile(`^/services/\w+/\w+/\w+/?$`)
)

// Detect returns Discord or Slack for an incoming webhook on that service's own host, and otherwise Events.
func Detect(webhookURL string) Format {
	u, err := url.Parse(webhookURL)
	if err != nil || u.Scheme != "https" {
		return Events
	}
	switch host := strings.TrimSuffix(strings.ToLower(u.Host), ":443"); {
	case discordHost.MatchString(host) && discordPath.MatchString(u.EscapedPath()):
		return Discord
	case slackHost.MatchString(host) && slackPath.MatchString(u.EscapedPath()):
		return Slack
	}
	return Events
}

// RequestURL returns the URL to post to. Without wait=true, Discord answers with success for a message that it then drops.
func (f Format) RequestURL(webhookURL string) string {
	u, err := url.Parse(webhookURL)
	if f != Discord || err != nil || u.Query().Has("wait") {
		return webhookURL
	}
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&wait=true", "&")
	return u.String()
}

// Interval is the time to leave between requests, or 0. Discord takes 30 messages a minute in a channel, which its
// headers do not show, and Slack one a second.
func (f Format) Interval() time.Duration {
	switch f {
	case Discord:
		return 2 * time.Second
	case Slack:
		return time.Second
	}
	return 0
}

// An Answer is what a chat service's answer means, beyond its status.
type Answer struct {
	// Wait is how long the service asks to be left alone, or 0. A success can ask that too.
	Wait time.Duration
	// Gone says why the webhook will take no more messages until a person acts, or is empty.
	Gone string
	// PicturesRefused means that the service may have failed to download a picture, and refused the message for that.
	PicturesRefused bool
}

// slackGone is by the error that is the body of Slack's answer.
var slackGone = map[string]string{
	"no_service":                        "the webhook was removed or disabled",
	"no_service_id":                     "the webhook's URL is not valid",
	"no_active_hooks":                   "the webhook was disabled",
	"invalid_token":                     "the webhook's token is wrong or was revoked",
	"no_team":                           "the workspace does not exist",
	"team_disabled":                     "the workspace is no longer active",
	"channel_not_found":                 "the channel does not exist",
	"channel_is_archived":               "the channel is archived",
	"user_not_found":                    "the user does not exist",
	"action_prohibited":                 "an admin has forbidden posting through this webhook",
	"posting_to_general_channel_denied": "the webhook's creator may not post in that channel",
}

// discordGone is by the code in Discord's answer.
var discordGone = map[int64]string{
	10003:  "the channel or thread does not exist",
	10015:  "the webhook was deleted",
	50027:  "the webhook's token is wrong or was reset",
	220001: "the channel is a forum, so the URL needs ?thread_id= and the id of one of its posts",
}

// ReadAnswer interprets the answer to a request. It returns the zero Answer for other formats than Discord and Slack.
func (f Format) ReadAnswer(status int, header http.Header, body []byte) (a Answer) {
	refused := status/100 == 4
	switch f {
	case Discord:
		if header.Get("X-RateLimit-Remaining") == "0" {
			a.Wait = seconds(header.Get("X-RateLimit-Reset-After"))
		}
		if why := discordGone[gjson.GetBytes(body, "code").Int()]; refused && why != "" {
			a.Gone = "Discord says that " + why
		}
	case Slack:
		code := strings.TrimSpace(string(body))
		if why := slackGone[code]; refused && why != "" {
			a.Gone = "Slack says that " + why
		}
		a.PicturesRefused = refused && code == "invalid_blocks"
	default:
		return a
	}
	if status == http.StatusTooManyRequests {
		// Retry-After is rounded up to whole seconds, and Discord's own field is not.
		asked := seconds(gjson.GetBytes(body, "retry_after").Raw)
		if asked == 0 {
			asked = max(guard.RetryAfter(header, time.Now(), maxWait), f.Interval())
		}
		a.Wait = max(a.Wait, asked)
	}
	return a
}

// seconds reads a decimal number, and returns 0 for anything but a positive one.
func seconds(decimal string) time.Duration {
	if n, err := strconv.ParseFloat(decimal, 64); err == nil && n > 0 {
		return time.Duration(min(n, maxWait.Seconds()) * float64(time.Second))
	}
	return 0
}
