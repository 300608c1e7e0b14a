package stream

import (
	"slices"
	"strings"
	"testing"
)

func TestURLsAreTakenAsPeopleTypeThem(t *testing.T) {
	got, err := ParseURLs(" NATS://a.internal:4222/, b.internal ,tls://user:pw@[::1]:4443,")
	if want := []string{"nats://a.internal:4222", "nats://b.internal", "tls://user:pw@[::1]:4443"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func FuzzParseURLs(f *testing.F) {
	f.Add("nats://a:1, b")
	f.Add("http://a/%zz,,")
	f.Fuzz(func(t *testing.T, typed string) {
		const password = "hushhush"
		if _, err := ParseURLs("nats://user:" + password + "@" + typed); err != nil && strings.Contains(err.Error(), password) {
			t.Fatalf("the error gives the password away: %v", err)
		}
	})
}

func TestAServerThatIsTooOldOrTakesTooLittleIsRefused(t *testing.T) {
	for _, c := range []struct {
		version    string
		maxPayload int64
		want       string
	}{
		{"2.15.3", 1 << 20, ""}, {"2.12.0-RC.1", 8 << 20, ""}, {"3.0.0", 1 << 20, ""},
		{"2.9.10", 1 << 20, "too old"}, {"2.11.9", 1 << 20, "too old"}, {"2.15.3", 64 << 10, "max_payload"},
	} {
		if err := checkServer(c.version, c.maxPayload); IsSetupError(err) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
