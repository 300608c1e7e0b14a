package deliver

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// CheckHeader says why a header cannot be added to a target's requests, without quoting its value.
func CheckHeader(name, value string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("a header's name must be letters, digits and hyphens, with no space or colon")
	}
	name = http.CanonicalHeaderKey(name)
	switch name {
	case headerID, headerTimestamp, headerSignature:
		return fmt.Errorf("%s cannot be set: it is part of the signature", name)
	case "Connection", "Expect", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return fmt.Errorf("%s cannot be set: it belongs to the connection", name)
	case "Host":
		return errors.New("the Host header cannot be set: it comes from the URL")
	}
	if strings.HasPrefix(name, "Content-") {
		return fmt.Errorf("%s cannot be set: it describes the body", name)
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the value of %s has a line break or a control character", name)
	}
	return nil
}
