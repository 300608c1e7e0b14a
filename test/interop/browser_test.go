//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hookd/hookd/test/internal/harness"
)

// A browser drives Chromium by what is written on the page, across hookd's pages and the PDS's. It can reach only loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// front is the part of the page that a user can reach.
const front = `(document.querySelector("dialog[open]") ?? document.body)`

func newBrowser(t *testing.T) *browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Timeout),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("accept-lang", "en"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &browser{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// await returns an expression's first value that is not empty. It tries again after an error, as the page may be changing.
func (b *browser) await(expression string) string {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Timeout); ; time.Sleep(50 * time.Millisecond) {
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`String((`+expression+`) || "")`))
		if err == nil && value != "" {
			return value
		}
		if time.Now().After(deadline) {
			page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + `+front+`.innerText`))
			b.t.Fatalf("never true: %s (%v)\nThe page is %s", expression, err, page)
		}
	}
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return string(quoted)
}

func (b *browser) see(text string) {
	b.t.Helper()
	b.await(front + ".innerText.includes(" + quote(text) + ")")
}

// focus finds the last usable control that a selector matches, and whose text or label holds the text.
func (b *browser) focus(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(() => {
		const control = [...%s.querySelectorAll(%s)].findLast((e) => e.checkVisibility() && !e.disabled && (e.labels?.[0] ?? e).innerText.includes(%s));
		control?.focus();
		control?.select?.();
		return control === document.activeElement;
	})()`, front, quote(selector), quote(text)))
}

// press uses the keyboard, which cannot miss a control that a refresh has moved.
func (b *browser) press(text string) {
	b.t.Helper()
	b.focus("a, button, summary", text)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.focus("input, textarea", label)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.t.Fatal(err)
	}
}
