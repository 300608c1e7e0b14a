package render_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
)

func TestDetect(t *testing.T) {
	for url, want := range map[string]render.Format{
		"https://discord.com/api/webhooks/1/a-b_c":                           render.Discord,
		"https://Canary.DiscordApp.com:443/api/v10/webhooks/1/a?thread_id=2": render.Discord,
		"https://hooks.slack.com/services/T1/B1/abc":                         render.Slack,
		"https://discord.com/api/webhooks/1/a/github":                        render.Events,
		"https://discord.com/api/webhooks/1/..":                              render.Events,
		"https://discord.com.evil.example/api/webhooks/1/a":                  render.Events,
		"https://discord.com@evil.example/api/webhooks/1/a":                  render.Events,
		"https://discord.com:8443/api/webhooks/1/a":                          render.Events,
		"http://discord.com/api/webhooks/1/a":                                render.Events,
		"https://hooks.slack.com/triggers/T1/1/abc":                          render.Events,
	} {
		if got := render.Detect(url); got != want {
			t.Errorf("%s is %s", url, got)
		}
	}
}

func TestRequestURL(t *testing.T) {
	for url, want := range map[string]string{"/a": "/a?wait=true", "/a?thread_id=1": "/a?thread_id=1&wait=true", "/a?wait=false": "/a?wait=false"} {
		if got := render.Discord.RequestURL(url); got != want || render.Slack.RequestURL(url) != url {
			t.Errorf("%s became %s", url, got)
		}
	}
}

func newChat(t *testing.T, format render.Format) *simnet.Chat {
	chat, err := map[render.Format]func() (*simnet.Chat, error){render.Discord: simnet.NewDiscord, render.Slack: simnet.NewSlack}[format]()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(chat.Close)
	return chat
}

func send(chat *simnet.Chat, url string, format render.Format, m render.Message) (ok bool, _ render.Answer) {
	request, answer := httptest.NewRequest(http.MethodPost, format.RequestURL(url), bytes.NewReader(m.Body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", m.ContentType)
	chat.ServeHTTP(answer, request)
	return answer.Code == http.StatusOK, format.ReadAnswer(answer.Code, answer.Header(), answer.Body.Bytes())
}

func TestRateLimits(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		paced, hasty, m := newChat(t, format), newChat(t, format), r.Test("name")
		synctest.Test(t, func(t *testing.T) {
			for range 100 {
				send(paced, paced.URL, format, m)
				time.Sleep(format.Interval())
			}
			if len(paced.Messages()) != 100 {
				t.Errorf("at the format's interval: %v", paced.Refusals())
			}
			for refusedBefore := false; len(hasty.Messages()) < 100; {
				ok, answer := send(hasty, hasty.URL, format, m)
				if !ok && refusedBefore || answer.Gone != "" {
					t.Fatalf("refused again after the wait that it asked for: %+v", answer)
				}
				refusedBefore = !ok
				time.Sleep(answer.Wait)
			}
			// Discord's headers warn of all but the limit of 30 a minute.
			if refusals := len(hasty.Refusals()); refusals == 0 || format == render.Discord && refusals > 3 {
				t.Errorf("%d refusals with no interval", refusals)
			}
		})
	})
}

func TestWebhookThatIsGone(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		chat := newChat(t, format)
		if ok, answer := send(chat, chat.URL, format, render.Message{Body: []byte("{}"), ContentType: "application/json"}); ok || answer.Gone != "" {
			t.Errorf("an empty message gave %+v", answer)
		}
		if _, answer := send(chat, chat.URL+"x", format, r.Test("name")); !strings.Contains(answer.Gone, "token is wrong") {
			t.Errorf("a wrong token gave %+v", answer)
		}
		chat.Delete()
		if _, answer := send(chat, chat.URL, format, r.Test("name")); answer.Gone == "" {
			t.Error("a deleted webhook is not gone")
		}
		if answer := format.ReadAnswer(http.StatusNotFound, nil, []byte("<html>a proxy's page")); answer != (render.Answer{}) {
			t.Errorf("a proxy's 404 gave %+v", answer)
		}
	})
}

func TestSlackGetsLinksWhenItCannotLoadPictures(t *testing.T) {
	chat, r, events := newChat(t, render.Slack), newRenderer(t, render.Slack, ""), encode(replyWithPictures())
	chat.FailPictures()
	if _, answer := send(chat, chat.URL, render.Slack, r.Render(events)); !answer.PicturesRefused {
		t.Fatalf("got %+v", answer)
	}
	if ok, _ := send(chat, chat.URL, render.Slack, r.WithPicturesAsLinks().Render(events)); !ok || !strings.Contains(chat.Messages()[0].Text, "See 2 pictures") {
		t.Errorf("got %v, %+v", chat.Refusals(), chat.Messages())
	}
}

func TestOddWaits(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"retry_after": 0.25}`: 250 * time.Millisecond, `{"retry_after": 1e300}`: time.Hour, `{"retry_after": -1}`: 2 * time.Second, `error code: 1015`: 2 * time.Second,
	} {
		if got := render.Discord.ReadAnswer(http.StatusTooManyRequests, nil, []byte(body)).Wait; got != want {
			t.Errorf("%s gave %v", body, got)
		}
	}
}
