package cli_test

import (
	"strings"
	"testing"

	"github.com/hookd/hookd/test/internal/harness"
)

func TestMistakesGetAdvice(t *testing.T) {
	m := newMachine(t)
	m = m.with("HOOKD_URL", m.net.URL, "HOOKD_TOKEN", "unused")
	for line, advice := range map[string]string{
		"serv":                                  `did you mean "serve"?`,
		"subs Create":                           `did you mean "create"?`,
		"completion ksh":                        "there is no command",
		"--url localhost status":                "come after its name",
		"subs create u --dids a.test":           "did you mean --did?",
		"subs list --jsno":                      "did you mean --json?",
		"subs create --did a.test":              "RECEIVER_URL is missing",
		"subs create u":                         "say what to match",
		"subs create u --did a.test b.test":     "repeat a flag",
		"subs create u --did a.test --replace":  "needs --name",
		"subs create u --filter {":              "not JSON",
		"subs create u --filter @missing":       "missing",
		"subs update bot --where a --where b":   "give it once",
		"subs update bot":                       "say what to change",
		"subs update bot --header secret":       "Name: value",
		"subs update bot --snapshot=false":      "add --backfill",
		"subs replay bot":                       "--since 2h",
		"subs replay bot --since soon":          "is not a time",
		"subs attempts bot --limit=-1":          "whole number",
		"status --url ftp://localhost":          "scheme",
		"login alice":                           "alice.bsky.social",
		"listen":                                "say what to match",
		"listen --kind commit --forward ws://x": "localhost:3000",
		"demo --count 0":                        "more than 0",
		"serve --allow-private false":           "--flag=false",
		"serve --retention 3 --max-disk lots":   `3d; --max-disk: "lots"`,
		"serve --verify some":                   "matched, all",
		"serve --guest-labelers 0":              "more than 0",
	} {
		m.fails(2, advice, strings.Fields(line)...)
	}
	m.with("HOOKD_ALLOW_PRIVATE", "maybe").fails(2, "true or false", "serve")
	m.fails(2, "line break", "status", "--token", "hk_\nabc")
	m.fails(1, "choose another port", "demo", "--listen", m.net.URL)
	isEmpty(t, m.home)
}

func TestHelpVersionAndCompletion(t *testing.T) {
	m := newMachine(t).with("HOOKD_ADMIN_TOKEN", "sesame", "HOOKD_TOKEN", "sesame")
	contains(t, m.ok(), "Examples:", "serve", "completion")
	for _, args := range [][]string{{"serve", "--help"}, {"help", "status"}, {"subs", "create", "-h"}} {
		help := m.ok(args...)
		contains(t, help, "Example", "$HOOKD_")
		lacks(t, help, "sesame")
	}
	contains(t, m.ok("version"), "hookd "+harness.Version+" go")
	contains(t, m.ok("--version"), harness.Version)
	contains(t, m.ok("completion", "bash"), "complete ", "hookd")
	contains(t, m.ok("subs", "--generate-shell-completion"), "rotate-secret")
	contains(t, m.ok("subs", "create", "--coll", "--generate-shell-completion"), "--collection")
}
