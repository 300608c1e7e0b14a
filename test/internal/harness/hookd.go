package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
)

// Object is a JSON object that a test sends.
type Object = map[string]any

// Upstream holds the loopback servers that replace the outside services.
type Upstream struct{ Relay, PLC, HandleResolver, Labeler string }

// Hookd is a running `hookd serve`.
type Hookd struct {
	URL, DID string
	Process  *Process
}

// Serve starts hookd on an empty folder, and waits until it is reading the relay.
func Serve(t *testing.T, up Upstream, flags ...string) Hookd {
	t.Helper()
	args := append([]string{
		"serve", "--listen", "127.0.0.1:0", "--data", t.TempDir(), "--allow-private",
		"--relay", up.Relay, "--jetstream", up.Relay, "--plc", up.PLC, "--handle-resolver", up.HandleResolver,
		"--default-labeler", up.Labeler,
	}, flags...)
	process := Start(t, Command(nil, Binary(t), args...))
	url := AwaitReady(t, process)
	return Hookd{URL: url, DID: Call[struct{ ID string }](t, http.MethodGet, url+"/.well-known/did.json", nil, nil).ID, Process: process}
}

// AwaitReady waits until a `hookd serve` is reading the relay, and returns its URL.
func AwaitReady(t *testing.T, serve *Process) string {
	t.Helper()
	url := serve.Await(t, `url=(http://\S+)`)
	Until(t, "hookd is ready", func() bool {
		status, _ := Send(t, http.MethodGet, url+"/readyz", nil, nil)
		return status == http.StatusOK
	})
	return url
}

// Bearer is the header that carries a token.
func Bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// Send makes one request and returns the answer's status and body.
func Send(t *testing.T, method, url string, header http.Header, body []byte) (int, []byte) {
	t.Helper()
	req, err := http.NewRequestWithContext(Context(t), method, url, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if header != nil {
		req.Header = header.Clone()
	}
	if body != nil && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, answer
}

// Call is Send for JSON, and fails the test on any status but 2xx. A nil request has no body.
func Call[Answer any](t *testing.T, method, url string, header http.Header, request Object) (answer Answer) {
	t.Helper()
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			t.Fatal(err)
		}
	}
	status, raw := Send(t, method, url, header, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, url, status, raw)
	}
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &answer); err != nil {
			t.Fatalf("%s %s: %v in %s", method, url, err, raw)
		}
	}
	return answer
}
