package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

// answer gives XRPC a 200 for every success, because some of its clients treat any other status as a failure.
func (c *call) answer(status int, body any) error {
	if c.xrpc {
		status = http.StatusOK
	}
	if status == http.StatusNoContent {
		return c.web.NoContent(status)
	}
	c.web.Response().Status = status
	return c.write("", func() ([]byte, error) {
		data, err := json.Marshal(body)
		return append(data, '\n'), err
	})
}

func (c *call) answerNoContent() error { return c.answer(http.StatusNoContent, struct{}{}) }

// answerList sends a page as {"<field>": [...], "cursor": "..."}, and ends it early once it has maxPageBytes.
// It reads and writes one item at a time, so that a slow client holds no more than one in memory.
// readOne returns the item at a cursor, if there is one, and the cursor of the next. It may add to handles, which are sent last.
func answerList[Item any](c *call, field string, handles map[string]string, readOne func(cursor string) ([]Item, string, error)) error {
	cursor, limit, err := c.page()
	if err != nil {
		return err
	}
	response, prefix := c.web.Response(), `{"`+field+`":[`
	for range limit {
		var next string
		err := c.write(prefix, func() (_ []byte, err error) {
			var items []Item
			if items, next, err = readOne(cursor); err != nil || len(items) == 0 {
				return nil, err
			}
			return json.Marshal(items[0])
		})
		if err != nil && !response.Committed {
			return err
		} else if err != nil {
			break // The page ends here, and the call for the next one reports the error.
		}
		if cursor, prefix = next, ","; cursor == "" || response.Size >= maxPageBytes {
			break
		}
	}
	if !response.Committed {
		return c.answer(http.StatusOK, map[string][]Item{field: {}})
	}
	return c.endList(cursor, handles)
}

// answerPage is answerList for subscriptions, which are chosen all at once.
func answerPage(c *call, page lifecycle.Page, describe func(*subscription.Subscription) (wire.Subscription, error)) error {
	if len(page.Subscriptions) == 0 {
		return c.answer(http.StatusOK, wire.SubscriptionList{Subscriptions: []wire.Subscription{}, Total: page.Total})
	}
	prefix := fmt.Sprintf(`{"total":%d,"subscriptions":[`, page.Total)
	for _, sub := range page.Subscriptions {
		err := c.write(prefix, func() ([]byte, error) {
			shown, err := describe(sub)
			if err != nil {
				return nil, err
			}
			return json.Marshal(shown)
		})
		if err != nil {
			return err
		}
		prefix = ","
	}
	return c.endList(page.Cursor, nil)
}

func (c *call) endList(cursor string, handles map[string]string) error {
	end := []byte("]")
	if cursor != "" {
		end = fmt.Appendf(end, `,"cursor":%q`, cursor)
	}
	if len(handles) > 0 {
		encoded, _ := json.Marshal(handles) // Strings always encode.
		end = fmt.Appendf(end, `,"handles":%s`, encoded)
	}
	_, err := c.web.Response().Write(append(end, "}\n"...))
	return err
}

// write sends prefix and the JSON that encode returns, or nothing if that is empty.
// If the budget has no room for it, write drops it, waits for room, and calls encode again.
func (c *call) write(prefix string, encode func() ([]byte, error)) error {
	response := c.web.Response()
	data, err := c.budget.encode(encode)
	if size := min(int64(len(data)), maxLargeAnswerBytes); size > smallBytes {
		if !c.budget.answerBytes.TryAcquire(size) {
			if c.budget.answerBytes.Acquire(c.context(), size) != nil {
				return errStoppedWaiting
			}
			data, err = c.budget.encode(encode)
		}
		defer c.budget.answerBytes.Release(size)
		// A writer without deadlines has no socket to hold open, so those errors do not matter.
		conn := http.NewResponseController(response.Writer)
		_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout))
		defer func() { _ = conn.SetWriteDeadline(time.Time{}) }()
	}
	if err != nil || len(data) == 0 {
		return err
	}
	response.Header().Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	if _, err = response.Write([]byte(prefix)); err == nil {
		_, err = response.Write(data)
	}
	return err
}
