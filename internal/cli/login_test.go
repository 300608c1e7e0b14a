package cli

import (
	"fmt"
	"testing"
)

func TestARemoteServerCannotClaimAnothersDID(t *testing.T) {
	for _, c := range []struct {
		url, claimed, expected string
		ok                     bool
	}{
		{"https://hooks.test", "did:web:hooks.test", "", true},
		{"https://hooks.test:443", "did:web:hooks.test", "", true},
		{"https://hooks.test:8443", "did:web:hooks.test%3A8443", "", true},
		{"https://evil.test", "did:web:hooks.test", "", false},
		{"https://alias.test", "did:web:hooks.test", "did:web:hooks.test", true},
		{"https://hooks.test", "did:web:hooks.test", "did:web:other.test", false},
	} {
		equal(t, fmt.Sprint(c), checkAudience(c.claimed, c.expected, destination{url: c.url}) == nil, c.ok)
	}
}

func TestTheAdminTokenStaysOnItsMachine(t *testing.T) {
	t.Setenv("HOOKD_ADMIN_TOKEN", "secret")
	for url, want := range map[string]string{
		"http://localhost:1": "secret", "http://127.0.0.1:1": "secret", "http://[::1]:1": "secret",
		"https://hooks.test": "", "http://localhost.evil.test": "", "http://10.0.0.1": "",
	} {
		got, _ := destination{url: url, local: isLoopback(url)}.credential(statusCommand())
		equal(t, url, got, want)
	}
}
