package simnet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// NewSlack starts a stand-in for a Slack webhook. It takes one message a second, in bursts of up to three.
func NewSlack() (*Chat, error) {
	c := &Chat{path: "/services/T0SIMULATED/B0SIMULATED/simulatedToken0123456789"}
	c.answer = c.answerAsSlack
	return c.start()
}

func (c *Chat) answerAsSlack(w http.ResponseWriter, r *http.Request, body []byte) (*ChatMessage, error) {
	refuse := func(status int, code string, cause error) (*ChatMessage, error) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, code)
		return nil, errors.Join(errors.New(code), cause)
	}
	message, err := ReadSlack(body)
	switch left, wait := c.room(3, 3*time.Second); {
	case c.deleted:
		return refuse(http.StatusNotFound, "no_service", nil)
	case r.URL.Path != c.path:
		return refuse(http.StatusForbidden, "invalid_token", nil)
	case left == 0:
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(wait.Seconds())))
		return refuse(http.StatusTooManyRequests, "rate_limited", nil)
	case errors.Is(err, errSlackPayload):
		return refuse(http.StatusBadRequest, "invalid_payload", err)
	case err != nil, c.failPictures && strings.Contains(string(body), `"image_url":`):
		return refuse(http.StatusBadRequest, "invalid_blocks", err)
	}
	_, _ = io.WriteString(w, "ok")
	return message, nil
}

var errSlackPayload = errors.New("the payload is not a message")

// A slackElement is a block, or a part of one.
type slackElement struct {
	Type, Text, URL string
	Elements        []slackElement
	ImageURL        string `json:"image_url"`
	AltText         string `json:"alt_text"`
	Emoji           *bool
	Verbatim        bool
	Style           *struct{ Bold bool }
}

// slackChildren lists the types that may stand within each type.
var slackChildren = map[string][]string{
	"message":                {"context", "divider", "image", "rich_text"},
	"context":                {"image", "mrkdwn", "plain_text"},
	"rich_text":              {"rich_text_section", "rich_text_quote", "rich_text_preformatted"},
	"rich_text_section":      {"text", "link", "broadcast"},
	"rich_text_quote":        {"text", "link", "broadcast"},
	"rich_text_preformatted": {"text", "link"},
}

// ReadSlack returns what Slack would show of a request's body, or why it would refuse it.
func ReadSlack(body []byte) (*ChatMessage, error) {
	var request struct {
		Text        string
		Mrkdwn      *bool
		UnfurlLinks bool `json:"unfurl_links"`
		UnfurlMedia bool `json:"unfurl_media"`
		Blocks      []slackElement
	}
	if err := decodeStrictly(body, &request); err != nil || request.Text == "" && len(request.Blocks) == 0 {
		return nil, errors.Join(errSlackPayload, err)
	}
	m := &ChatMessage{Body: body}
	m.readSlackText(request.Text, request.Mrkdwn == nil || *request.Mrkdwn)
	if len(request.Blocks) == 0 {
		return m, nil
	}
	if len(request.Blocks) > 50 || utf8.RuneCount(body) > 13_000 {
		return nil, errors.New("there are more than 50 blocks or 13,000 characters")
	}
	m.Text = "" // Beside blocks, it is shown only in notifications.
	if err := m.readSlackElement(slackElement{Type: "message", Elements: request.Blocks}, ""); err != nil {
		return nil, err
	}
	return m, nil
}

func (e slackElement) isValid() bool {
	length := utf8.RuneCountInString(e.Text)
	switch e.Type {
	case "divider":
		return true
	case "image":
		return isWebURL(e.ImageURL, 3000) && e.AltText != "" && utf8.RuneCountInString(e.AltText) <= 2000
	case "link":
		return isWebURL(e.URL, 3000)
	case "text":
		return length > 0 && e.Emoji == nil && !e.Verbatim
	case "mrkdwn":
		return length > 0 && length <= 3000 && e.Emoji == nil && e.Style == nil
	case "plain_text":
		return length > 0 && length <= 3000 && !e.Verbatim && e.Style == nil
	case "context":
		return len(e.Elements) > 0 && len(e.Elements) <= 10
	}
	return len(e.Elements) > 0 && e.Text == ""
}

func (m *ChatMessage) readSlackElement(e slackElement, parent string) error {
	if !e.isValid() {
		return fmt.Errorf("a %s in a %s is not valid", e.Type, parent)
	}
	switch e.Type {
	case "image":
		if parent == "message" {
			m.Pictures = append(m.Pictures, e.ImageURL)
		}
	case "link":
		m.Text += cmp.Or(e.Text, e.URL)
		m.Links = append(m.Links, ChatLink{e.Text, e.URL})
	case "text":
		m.Text += e.Text
	case "broadcast":
		m.Pings = append(m.Pings, e.Type)
	case "mrkdwn", "plain_text":
		m.readSlackText(e.Text+" ", e.Type == "mrkdwn")
	case "rich_text_quote":
		m.Markup = append(m.Markup, "quote")
	case "rich_text_preformatted":
		m.Markup = append(m.Markup, "code")
	}
	if e.Style != nil && e.Style.Bold {
		m.Markup = append(m.Markup, "bold")
	}
	for _, child := range e.Elements {
		if !slices.Contains(slackChildren[e.Type], child.Type) {
			return fmt.Errorf("a %s cannot hold a %s", e.Type, child.Type)
		}
		if err := m.readSlackElement(child, e.Type); err != nil {
			return err
		}
	}
	if len(e.Elements) > 0 && !strings.HasSuffix(m.Text, "\n") {
		m.Text += "\n"
	}
	return nil
}

var (
	slackTokens   = regexp.MustCompile("<([^|>]*)\\|?([^>]*)>|@(?:everyone|here|channel)|[*_~`]")
	slackUnescape = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// readSlackText looks for mentions and links even where formatting is off, and takes a single * or _ for markup.
func (m *ChatMessage) readSlackText(text string, formatted bool) {
	m.Text += slackUnescape.Replace(slackTokens.ReplaceAllStringFunc(text, func(token string) string {
		parts := slackTokens.FindStringSubmatch(token)
		switch target, label := parts[1], parts[2]; {
		case len(token) == 1 && !formatted:
			return token
		case len(token) == 1:
			m.Markup = append(m.Markup, "mrkdwn")
		case strings.HasPrefix(target, "!date^"):
			return label
		case token[0] == '@' || strings.IndexAny(target, "!@#") == 0:
			m.Pings = append(m.Pings, token)
		default:
			m.Links = append(m.Links, ChatLink{label, target})
			return cmp.Or(label, target)
		}
		return ""
	}))
}
