//go:build browser

package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	waitTimeout = time.Minute
	desktop     = 1280
	phone       = 320

	// front is the part of the page that a user can reach.
	front = `(document.querySelector("dialog[open]") ?? document.body)`
)

// A tab drives Chromium as a user would, by what is written on the page. Anything on its console,
// which includes every violation of the content security policy, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context

	clicked [2]float64 // where the last click was

	mu        sync.Mutex
	tolerated []string
	violating bool
}

func newTab(t *testing.T) *tab {
	t.Helper()
	parent, err := browser()
	must(t, err)
	ctx, closeTab := chromedp.NewContext(parent, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx}

	var watching sync.WaitGroup
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type != "debug" && !b.tolerates(m) {
				t.Errorf("console: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	must(t, chromedp.Do(ctx)) // The tab lasts as long as the context of its first action.
	b.resize(desktop)
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must(t, err)
	return b
}

// tolerate lets requests fail in the given way, since Chromium logs even those that the page handles.
func (b *tab) tolerate(failure string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tolerated = append(b.tolerated, failure)
}

// tolerateViolations is for a test that breaks the content security policy on purpose.
func (b *tab) tolerateViolations() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.violating = true
}

func (b *tab) tolerates(m chromedp.ConsoleMessage) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	// On a slow machine, any pause in filling a form is long enough to have it previewed half filled.
	if m.Source == "network" && strings.HasSuffix(m.URL, "/v1/preview") && strings.Contains(m.Text, "400") {
		return true
	}
	return b.violating || m.Source == "network" && strings.Contains(m.URL, "/v1/") &&
		slices.ContainsFunc(b.tolerated, func(failure string) bool { return strings.Contains(m.Text, failure) })
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitTimeout) // Leaving a page that has unsaved work would wait for ever.
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return string(quoted)
}

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
	eval[chromedp.Void](b, `window.toasted = [];
		new MutationObserver((changes) => toasted.push(...changes.map((change) => change.addedNodes[0]?.textContent ?? "")))
			.observe(document.querySelector("#toasts"), {childList: true})`)
}

func (b *tab) wait(condition string) {
	b.t.Helper()
	if !eventually(func() bool { return eval[bool](b, "Boolean("+condition+")") }) {
		b.t.Fatalf("never true: %s\nThe page says:\n%s", condition, eval[string](b, front+".innerText"))
	}
}

func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.wait(front + ".innerText.includes(" + quote(text) + ")")
	}
}

// awaitToast waits for a toast. It may be gone before a busy machine can look, so open keeps them all.
func (b *tab) awaitToast(text string) {
	b.t.Helper()
	b.wait("toasted.some((toast) => toast.includes(" + quote(text) + "))")
}

// refresh saves waiting for the page's next poll.
func (b *tab) refresh() {
	b.t.Helper()
	eval[chromedp.Void](b, `import("/assets/live.js").then((live) => live.refresh())`)
}

// click clicks the last visible control that has the text. A refresh can move the control between
// finding it and clicking, so a click that lands elsewhere is cancelled and made again.
func (b *tab) click(text string) {
	b.t.Helper()
	target := fmt.Sprintf(`[...%s.querySelectorAll("a, button, summary, label")].findLast((e) => e.checkVisibility() && e.innerText.includes(%s))`, front, quote(text))
	aim := `{
		const control = ` + target + `;
		control?.scrollIntoView({block: "center"});
		window.landed = false;
		window.aiming?.abort();
		window.aiming = new AbortController();
		addEventListener("click", (event) => {
			window.landed = control?.contains(event.target) ?? false;
			if (window.landed) return;
			event.preventDefault();
			event.stopPropagation();
		}, {capture: true, once: true, signal: aiming.signal});
		const box = control?.getBoundingClientRect() ?? new DOMRect();
		[box.x + box.width / 2, box.y + Math.min(10, box.height / 2)];
	}`
	landed := eventually(func() bool {
		b.wait(target)
		b.clicked = eval[[2]float64](b, aim)
		b.do(chromedp.MouseClickXY(b.clicked[0], b.clicked[1]))
		return eval[bool](b, "window.landed")
	})
	if !landed {
		b.t.Fatalf("something covers %q", text)
	}
}

// fill replaces what is in the field with that label.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.click(label)
	eval[chromedp.Void](b, "document.activeElement.select()")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

// choose picks the option with that value in the list with that name.
func (b *tab) choose(name, value string) {
	b.t.Helper()
	b.wait(control(name))
	eval[bool](b, control(name)+`.value = `+quote(value)+`; `+control(name)+`.dispatchEvent(new Event("input", {bubbles: true}))`)
}

// control finds a control by its name, which is the path of its field in the API.
func control(name string) string { return `document.getElementsByName(` + quote(name) + `)[0]` }

// seeNote waits for an error or a warning that describes the control with that name.
func (b *tab) seeNote(name, text string) {
	b.t.Helper()
	b.wait(control(name) + `?.ariaDescribedByElements?.some((e) => e.matches(".note") && e.checkVisibility() && e.innerText.includes(` + quote(text) + `))`)
}

func (b *tab) seeValue(name, value string) {
	b.t.Helper()
	b.wait(control(name) + `?.value === ` + quote(value))
}

func (b *tab) seeRow(mark, text string) {
	b.t.Helper()
	b.wait(`[...document.querySelectorAll(".rows summary")].some((e) => e.innerText.startsWith(` + quote(mark) + `) && e.innerText.includes(` + quote(text) + `))`)
}

func (b *tab) seeNo(text string) {
	b.t.Helper()
	b.wait("!" + front + ".innerText.includes(" + quote(text) + ")")
}

// clickAgain makes a double click of the last click, however long the page has had to change.
func (b *tab) clickAgain() {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.clicked[0], b.clicked[1], chromedp.ClickCount(2)))
}

// visit goes to an address within the page, as typing it would.
func (b *tab) visit(hash string) {
	b.t.Helper()
	eval[string](b, "location.hash = "+quote(hash))
}

func (b *tab) back() {
	b.t.Helper()
	eval[chromedp.Void](b, "history.back()")
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// focused is the label of the control that has the focus.
const focused = `(document.activeElement.matches("main, section, body") ? "" : (document.activeElement.labels?.[0] ?? document.activeElement).innerText ?? "")`

// tabTo presses Tab until the control with that text has the focus.
func (b *tab) tabTo(text string) {
	b.t.Helper()
	b.see(text)
	for range 60 {
		if strings.Contains(eval[string](b, focused), text) {
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %q", text)
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	must(b.t, err)
}

// inspect checks that what is showing fits both a phone and a desktop, and holds no element from
// anyone's markup and no control without a name.
// If SCREENSHOTS names a folder, it saves how that looks there.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{phone, desktop} {
		b.resize(width)
		spills := eval[[]string](b, `[document.documentElement, ...document.querySelectorAll("body *")]
			.filter((e) => e.checkVisibility() && !e.matches("input, select, svg *, .subscriptions a") && getComputedStyle(e).textOverflow !== "ellipsis")
			.filter((e) => e.scrollWidth > e.clientWidth + 2 && e.clientWidth > 0 || e.getBoundingClientRect().right > innerWidth)
			.map((e) => e.cloneNode().outerHTML)`)
		if len(spills) > 0 {
			b.t.Errorf("%s overflows at %d px: %s", name, width, spills)
		}
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			for _, scheme := range []string{"dark", "light"} {
				b.prefer(scheme)
				png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), png, 0o600))
			}
		}
	}
	if eval[bool](b, `Boolean(document.querySelector("#injected"))`) {
		b.t.Errorf("%s turned text into markup", name)
	}
	nameless := eval[[]string](b, `[...document.querySelectorAll("a, button, summary, input, select, textarea, progress, [role=slider]")]
		.filter((e) => !(e.ariaLabel ?? (e.labels?.[0] ?? e).textContent).trim())
		.map((e) => e.outerHTML)`)
	if len(nameless) > 0 {
		b.t.Errorf("%s has controls that a screen reader cannot name: %s", name, nameless)
	}
}
