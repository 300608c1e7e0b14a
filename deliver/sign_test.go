package deliver_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hookd/hookd/deliver"
)

func TestBothSecretsSignUntilTheGraceEnds(t *testing.T) {
	withHarness(t, always(503), func(h *harness) {
		s, fresh := h.add(deliver.Target{URL: "http://receiver.test/rotated"}), deliver.NewSecret()
		signedBy := func(old, current bool) {
			t.Helper()
			r := h.expect("a1:503")[0]
			if (verify(secret, r) == nil) != old || (verify(fresh, r) == nil) != current {
				t.Errorf("at %v: the old secret gives %v, and the new %v", r.at, verify(secret, r), verify(fresh, r))
			}
			if r.body = append(r.body, ' '); verify(secret, r) == nil || verify(fresh, r) == nil {
				t.Error("a changed body verifies")
			}
		}
		s.push("a1")
		signedBy(true, false)
		s.change(func(t *deliver.Target) {
			t.Secret, t.OldSecret, t.OldSecretUntil = fresh, secret, time.Now().Add(2*time.Second)
		})
		h.wait(1200 * time.Millisecond)
		signedBy(true, true)
		h.wait(2400 * time.Millisecond)
		signedBy(false, true)
	})
}

func secretOf(size int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, size))
}

func TestCheckSecret(t *testing.T) {
	for secret, want := range map[string]string{
		secretOf(24):                         "",
		secretOf(64):                         "",
		secretOf(23):                         "not 23",
		secretOf(65):                         "not 65",
		secretOf(32)[len("whsec_"):]:         "must start with whsec_",
		strings.TrimRight(secretOf(32), "="): "padding",
		secretOf(24) + "\n":                  "base64",
	} {
		wantProblem(t, secret, deliver.CheckSecret(secret), want)
	}
}

func FuzzCheckSecret(f *testing.F) {
	f.Add(secretOf(32))
	f.Fuzz(func(t *testing.T, secret string) {
		if _, err := standardwebhooks.NewWebhook(secret); err != nil && deliver.CheckSecret(secret) == nil {
			t.Errorf("%q passes, but receivers would say: %v", secret, err)
		}
	})
}

func TestCheckHeader(t *testing.T) {
	for header, want := range map[[2]string]string{
		{"Authorization", "Bearer x"}:    "",
		{"user-agent", "mine"}:           "",
		{"WEBHOOK-SIGNATURE", "v1,x"}:    "part of the signature",
		{"webhook-id", "x"}:              "part of the signature",
		{"webhook-timestamp", "1"}:       "part of the signature",
		{"transfer-encoding", "chunked"}: "belongs to the connection",
		{"TE", "trailers"}:               "belongs to the connection",
		{"host", "x"}:                    "comes from the URL",
		{"content-length", "1"}:          "describes the body",
		{"X-Key:", "x"}:                  "no space or colon",
		{"", "x"}:                        "name must be",
		{"X-Key", "x\r\nHost: y"}:        "line break",
	} {
		wantProblem(t, header[0], deliver.CheckHeader(header[0], header[1]), want)
	}
}

func wantProblem(t *testing.T, input string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%q: got %v, want %q", input, err, words)
	}
}
