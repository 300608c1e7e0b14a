package simnet

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// NewDiscord starts a stand-in for a Discord webhook. It takes 5 messages in 2 seconds, which its headers tell, and 30 in
// a minute, which they do not.
func NewDiscord() (*Chat, error) {
	c := &Chat{path: "/api/webhooks/123456789012345678/simulated-Token_0123456789"}
	c.answer = c.answerAsDiscord
	return c.start()
}

func (c *Chat) answerAsDiscord(w http.ResponseWriter, r *http.Request, body []byte) (*ChatMessage, error) {
	refuse := func(status, code int, message string) (*ChatMessage, error) {
		writeJSON(w, status, object{"message": message, "code": code})
		return nil, errors.New(message)
	}
	switch {
	case c.deleted:
		return refuse(http.StatusNotFound, 10015, "Unknown Webhook")
	case r.URL.Path != c.path:
		return refuse(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
	}
	left, wait := c.room(5, 2*time.Second)
	w.Header().Set("X-RateLimit-Limit", "5")
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(left-1, 0)))
	w.Header().Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", wait.Seconds()+0.0005))
	if inChannel, channelWait := c.room(30, time.Minute); inChannel == 0 {
		left, wait = 0, channelWait
	}
	if left == 0 {
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(wait.Seconds())))
		writeJSON(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": wait.Seconds() + 0.001, "global": false})
		return nil, errors.New("rate limited")
	}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return refuse(http.StatusBadRequest, 50006, "Cannot send an empty message")
	}
	message, err := ReadDiscord(body)
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, 50035, "Invalid Form Body: "+err.Error())
	case r.URL.Query().Get("wait") == "true":
		writeJSON(w, http.StatusOK, object{"id": strconv.Itoa(len(c.messages) + 1)})
	default:
		w.WriteHeader(http.StatusNoContent)
	}
	return message, nil
}

type discordEmbed struct {
	Title, Description, URL, Timestamp string
	Color                              int
	Image, Thumbnail                   *struct{ URL string }
	Author                             *struct {
		Name, URL string
		IconURL   string `json:"icon_url"`
	}
}

// ReadDiscord returns what Discord would show of a request's body, or why it would refuse it.
func ReadDiscord(body []byte) (*ChatMessage, error) {
	var request struct {
		Content         string
		Embeds          []discordEmbed
		AllowedMentions *struct{ Parse []string } `json:"allowed_mentions"`
	}
	if err := decodeStrictly(body, &request); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(request.Content) == "" && len(request.Embeds) == 0:
		return nil, errors.New("the message is empty")
	case discordLength(request.Content) > 2000 || len(request.Embeds) > 10 || len(body) > 10_000:
		return nil, errors.New("the message has more than 2,000 characters of content, 10 embeds or 10,000 bytes")
	}
	m := &ChatMessage{Body: body}
	m.readDiscordMarkup(request.Content)
	total, seen := 0, map[string]bool{}
	for i, embed := range request.Embeds {
		length, err := embed.check()
		if total += length; err != nil {
			return nil, fmt.Errorf("embed %d: %w", i, err)
		}
		if embed.Image != nil {
			m.Pictures = append(m.Pictures, embed.Image.URL)
		}
		if embed.URL == "" || !seen[embed.URL] { // A later embed with the same URL adds only its picture.
			m.readDiscordEmbed(embed)
		}
		seen[embed.URL] = true
	}
	if total > 6000 {
		return nil, errors.New("the embeds have more than 6,000 characters")
	}
	return m, nil
}

func discordLength(text string) int { return len(utf16.Encode([]rune(strings.TrimSpace(text)))) }

// check returns the characters that count towards the message's total.
func (e discordEmbed) check() (length int, err error) {
	urls, name := []string{e.URL}, ""
	if e.Author != nil {
		urls, name = append(urls, e.Author.URL, e.Author.IconURL), e.Author.Name
	}
	for _, image := range []*struct{ URL string }{e.Image, e.Thumbnail} {
		if image != nil {
			urls = append(urls, image.URL)
		}
	}
	for _, u := range urls {
		if u != "" && !isWebURL(u, 2048) {
			return 0, fmt.Errorf("%q is not a well formed URL", u)
		}
	}
	length = discordLength(e.Title) + discordLength(e.Description) + discordLength(name)
	_, badTime := time.Parse(time.RFC3339, e.Timestamp)
	switch {
	case discordLength(e.Title) > 256 || discordLength(name) > 256 || discordLength(e.Description) > 4096:
		return 0, errors.New("its title, author or description is too long")
	case length == 0 && e.Image == nil && e.Thumbnail == nil, e.Author != nil && discordLength(name) == 0:
		return 0, errors.New("it or its author is empty")
	case e.Timestamp != "" && badTime != nil, e.Color < 0, e.Color > 0xffffff:
		return 0, errors.New("its timestamp or colour is not valid")
	}
	return length, nil
}

func (m *ChatMessage) readDiscordEmbed(e discordEmbed) {
	if e.Author != nil {
		m.Text += e.Author.Name + "\n"
		if e.Author.URL != "" {
			m.Links = append(m.Links, ChatLink{e.Author.Name, e.Author.URL})
		}
	}
	if e.Title != "" && e.URL != "" {
		m.Links = append(m.Links, ChatLink{e.Title, e.URL})
	}
	if e.Thumbnail != nil {
		m.Pictures = append(m.Pictures, e.Thumbnail.URL)
	}
	m.readDiscordMarkup(e.Title)
	m.readDiscordMarkup(e.Description)
}

// discordTokens errs towards seeing markup: a single * or _ counts, though Discord needs a pair.
var discordTokens = regexp.MustCompile(`(?ms)\\(?P<escaped>[^0-9A-Za-z\s])` +
	"|```(?:[a-z]+\\n)?(?P<code>.*?)```" +
	`|\[(?P<label>[^\]]*)\]\(\s*(?P<target>[^\s)]*)[^)]*\)` +
	`|<(?P<url>[^: >]+:/[^ >]+)>|(?P<url>(?:https?|steam)://[^\s<]+[^<.,:;"'\]\s])` +
	`|(?P<ping>@everyone|@here|<(?:@[!&]?|#)[0-9]+>)` +
	`|(?P<tag><(?:t|id|a?|/[^:>]+):[^>]+>)|(?P<emoji>:\w+:)` +
	`|(?P<quote>^ *>(?:>>)? )|(?P<heading>^ *(?:#{1,3}|-#) )|(?P<list>^ *(?:[*-]|[0-9]+\.) )` +
	"|(?P<bold>\\*\\*)|(?P<italic>[*_])|(?P<strikethrough>~~)|(?P<spoiler>\\|\\|)|(?P<backquote>`)")

func (m *ChatMessage) readDiscordMarkup(text string) {
	if text == "" {
		return
	}
	var shown strings.Builder
	done := 0
	for _, at := range discordTokens.FindAllStringSubmatchIndex(text, -1) {
		shown.WriteString(text[done:at[0]])
		done = at[1]
		for group, name := range discordTokens.SubexpNames() {
			if name == "" || at[2*group] < 0 {
				continue
			}
			switch value := text[at[2*group]:at[2*group+1]]; name {
			case "escaped":
				shown.WriteString(value)
			case "label":
				shown.WriteString(value)
				m.Links = append(m.Links, ChatLink{Label: value})
			case "target":
				m.Links[len(m.Links)-1].URL = value
			case "url":
				shown.WriteString(value)
				m.Links = append(m.Links, ChatLink{URL: value})
			case "ping":
				m.Pings = append(m.Pings, value)
			case "code":
				shown.WriteString(value)
				fallthrough
			default:
				m.Markup = append(m.Markup, name)
			}
		}
	}
	m.Text += shown.String() + text[done:] + "\n"
}
