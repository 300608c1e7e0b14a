package deliver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxErrorLength = 300
	minSecret      = 6 // A shorter text is no secret, and would match by chance.
)

// describe turns an error into text that is safe to show to the subscription's owner and to log.
func (d *Dispatcher) describe(err error, t *Target) string {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no answer within %v", t.timeout())
	case errors.Is(err, errEventChanged):
		return errEventChanged.Error()
	case errors.Is(err, io.EOF):
		return "the connection was closed without an answer"
	}
	return syntax.Clean(d.redact(err.Error(), t), maxErrorLength)
}

// redact hides the target's credentials in text that came from the receiver, which may echo them.
func (d *Dispatcher) redact(text string, t *Target) string {
	if len(text) < minSecret {
		return text
	}
	if d.inspector != nil {
		text = d.inspector.Mask(text, t.URL)
	}
	hide := func(secret string) {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	for _, value := range t.Headers {
		hide(value)
		hide(value[strings.LastIndexByte(value, ' ')+1:]) // a token without its scheme
	}
	if !strings.ContainsAny(t.URL, "?@") {
		return text
	}
	if u, err := url.Parse(t.URL); err == nil {
		password, _ := u.User.Password()
		hide(u.RawQuery)
		hide(password)
	}
	return text
}
