// Package proxy_test runs the real binary behind a proxy.
package proxy_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

const token = "an-admin-token-that-is-long-enough"

func TestMain(m *testing.M) { harness.Main(m) }

// Go never uses a proxy for loopback, so the simulated network is addressed as 0.0.0.0 at its own port.
// A request that missed the proxy would thus still go only there.
func TestEveryRequestUsesTheProxyAndNamesHookd(t *testing.T) {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	network.EnableJetstream(simnet.JetstreamOptions{})
	alice, labeler := network.NewAccount("alice.test"), network.NewLabeler("labeler.test")
	alice.Write(simnet.Post("hello"))
	named := strings.Replace(network.URL, "127.0.0.1", "0.0.0.0", 1)

	var seen sync.Map // the last part of each path
	target, _ := url.Parse(network.URL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if !strings.HasPrefix(r.In.UserAgent(), "hookd") {
				t.Errorf("%s came from %q", r.In.URL.Path, r.In.UserAgent())
			}
			seen.Store(path.Base(r.In.URL.Path), true)
			r.SetURL(target)
		},
		ModifyResponse: func(resp *http.Response) error {
			if !strings.HasPrefix(resp.Request.URL.Path, "/did:") {
				return nil
			}
			defer resp.Body.Close()
			document, err := io.ReadAll(resp.Body)
			document = bytes.ReplaceAll(document, []byte(network.URL), []byte(named))
			resp.Body = io.NopCloser(bytes.NewReader(document))
			resp.Header.Set("Content-Length", strconv.Itoa(len(document)))
			return err
		},
	})
	t.Cleanup(proxy.Close)

	serve := func(flags ...string) (subscribe func(filter harness.Object, backfill harness.Object)) {
		env := []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy=", "HOOKD_ADMIN_TOKEN=" + token}
		args := append([]string{
			"serve", "--listen", "127.0.0.1:0", "--data", t.TempDir(), "--allow-private", "--labeler", labeler.DID,
			"--relay", named, "--jetstream", named, "--plc", named, "--handle-resolver", named,
		}, flags...)
		api := harness.Start(t, harness.Command(env, harness.Binary(t), args...)).Await(t, `url=(http://\S+)`)
		return func(filter, backfill harness.Object) {
			harness.Call[struct{}](t, http.MethodPost, api+"/v1/subscriptions", harness.Bearer(token),
				harness.Object{"url": named + "/hook", "filters": []harness.Object{filter}, "backfill": backfill})
		}
	}
	subscribe := serve()
	subscribe(harness.Object{"dids": []string{"alice.test"}}, harness.Object{"source": "repos"})
	subscribe(harness.Object{"labels": []string{"*"}}, nil)
	serve("--source", "jetstream")(harness.Object{"dids": []string{alice.DID}}, harness.Object{"source": "jetstream"})

	for _, request := range []string{
		alice.DID, "com.atproto.identity.resolveHandle", "com.atproto.sync.subscribeRepos", "com.atproto.sync.getRepo",
		"com.atproto.label.subscribeLabels", "network.bsky.jetstream.listSegments", "network.bsky.jetstream.subscribeEvents", "hook",
	} {
		harness.Until(t, "the proxy sees "+request, func() bool { _, ok := seen.Load(request); return ok })
	}
}
