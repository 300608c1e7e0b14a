package render

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "***"

	minToken  = 16 // A shorter part of a path is taken for a word.
	minSecret = 6  // A shorter secret would turn up in other text by chance.
)

var (
	urlInText = regexp.MustCompile(`(?i)\bhttps?://[^\s<>"]*[^\s<>".,:;')\]]`)

	// urlParts also splits a URL that a parser would refuse, such as one with a slash in its password, because errors quote those.
	urlParts = regexp.MustCompile(`(?s)^((?:[A-Za-z]+://)?)(?:([^/?#]*|[^/?#:[]*:[0-9]*[^0-9/?#].*)@)?([^/?#]*)([^?#]*)(.*)$`)

	// chatPath separates the ids in a Discord or Slack path, which tell webhooks apart, from the token after them.
	chatPath = regexp.MustCompile(`(?s)^(.*/webhooks/[0-9]+/|/services/T\w+/B\w+/)([^/]+)(.*)$`)

	// secretPathHosts are those where a path of plain words is all that it takes to post, or to read.
	secretPathHosts = regexp.MustCompile(`(?i)(^|\.)(ntfy\.[^/]+|hooks\.zapier\.com|hooks\.slack(-gov)?\.com|maker\.ifttt\.com)(:[0-9]+)?$`)

	queryValue = regexp.MustCompile(`[^?&#]+`)
	words      = regexp.MustCompile(`^[A-Z]?[a-z]{1,14}[0-9]?([._-][A-Za-z][a-z]{0,14}[0-9]?|[A-Z][a-z]{2,14})*$`)

	// plainParameters are never secret.
	plainParameters = []string{"wait", "thread_id", "api-version"}
)

// MaskURL hides what may be secret in a webhook's URL: the password, the values in the query, and any part of the path
// that is or looks like a token.
func MaskURL(webhookURL string) string {
	masked, _ := splitSecrets(webhookURL)
	return masked
}

// MaskText masks every URL in a text. It also hides the secrets of webhookURLs wherever they stand, as when a receiver's
// answer repeats the request's path.
func MaskText(text string, webhookURLs ...string) string {
	for _, webhookURL := range webhookURLs {
		_, secrets := splitSecrets(webhookURL)
		slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // One may hold another.
		for _, secret := range secrets {
			decoded, _ := url.PathUnescape(secret)
			for _, form := range []string{secret, decoded, url.QueryEscape(decoded), strings.TrimPrefix(secret, "bot")} { // Telegram's follows "bot".
				if len(form) >= minSecret {
					text = strings.ReplaceAll(text, form, mask)
				}
			}
		}
	}
	return urlInText.ReplaceAllStringFunc(text, MaskURL)
}

func splitSecrets(webhookURL string) (masked string, secrets []string) {
	hide := func(secret string) string {
		if secret == "" {
			return ""
		}
		secrets = append(secrets, secret)
		return mask
	}
	parts := urlParts.FindStringSubmatch(webhookURL)
	scheme, user, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]

	if name, password, _ := strings.Cut(user, ":"); password != "" {
		user = name + ":" + hide(password) + "@"
	} else if user != "" {
		user = hide(name) + "@" // With no password, the name is the token.
	}
	if chat := chatPath.FindStringSubmatch(path); chat != nil {
		path = chat[1] + hide(chat[2]) + chat[3]
	} else {
		segments, allSecret := strings.Split(path, "/"), secretPathHosts.MatchString(host)
		for i, segment := range segments {
			if allSecret || len(segment) >= minToken && !words.MatchString(segment) {
				segments[i] = hide(segment)
			}
		}
		path = strings.Join(segments, "/")
	}
	query = queryValue.ReplaceAllStringFunc(query, func(pair string) string {
		name, value, found := strings.Cut(pair, "=")
		switch {
		case !found || strings.Trim(value, "=") == "" && len(name) >= minToken: // Base64 ends in =.
			return hide(pair)
		case slices.Contains(plainParameters, name):
			return pair
		}
		return name + "=" + hide(value)
	})
	return scheme + user + host + path + query, secrets
}
