package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/wire"
)

// contentFlags say what a subscription's requests hold.
func contentFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("include", "add this `CONTEXT` to each event: author, links or refs"),
		stringFlag("format", "`FORMAT` of the requests: events, discord, slack or custom (default: discord or slack for their URLs, else events)"),
		stringFlag("body", "make each event's request with this CEL `EXPRESSION`, or @FILE; implies --format custom"),
	}
}

// outputFlags add how the requests are sent.
func outputFlags() []cli.Flag {
	return append(contentFlags(),
		stringFlag("concurrency", "have up to `N` requests in flight; each account's events stay in order (default: 1)"),
		stringFlag("timeout", "wait this `DURATION` for an answer (default: 15s)"),
		stringFlag("max-requests-per-second", "make at most `N` requests a second; 0.5 is one in two seconds (default: no limit)"),
		listFlag("success-status", "take this HTTP `STATUS` as success, besides 2xx"),
	)
}

// alertFlag has no variable, because HOOKD_ALERT_URL is the server's own.
func alertFlag() cli.Flag {
	return stringFlag("alert-url", "tell this `URL` when the subscription is in trouble; it may be Discord's or Slack's")
}

func readContent(r *flagReader) (include []string, format, body *string) {
	return readEach(r, "include", oneOf("author", "links", "refs")),
		readIfSet(r, "format", oneOf("events", "discord", "slack", "custom")), readIfSet(r, "body", textOrFile)
}

func readOutput(r *flagReader, request *client.Request) {
	request.Include, request.Format, request.Body = readContent(r)
	d := wire.DeliveryRequest{
		Concurrency:          readIfSet(r, "concurrency", aboveZero(parseCount)),
		MaxRequestsPerSecond: readIfSet(r, "max-requests-per-second", aboveZero(parseRate)),
		SuccessStatuses:      readEach(r, "success-status", parseCount),
	}
	if timeout := readIfSet(r, "timeout", parseDuration); timeout != nil {
		d.TimeoutMs = new(int(timeout.Milliseconds()))
	}
	if d.Concurrency != nil || d.MaxRequestsPerSecond != nil || d.SuccessStatuses != nil || d.TimeoutMs != nil {
		request.Delivery = &d
	}
}

// clearable has the API's field for each flag that --clear takes.
var clearable = map[string]string{
	"include":                 "include",
	"format":                  "format",
	"body":                    "body",
	"concurrency":             "delivery.concurrency",
	"timeout":                 "delivery.timeoutMs",
	"max-requests-per-second": "delivery.maxRequestsPerSecond",
	"success-status":          "delivery.successStatuses",
	"alert-url":               "alertUrl",
}

func clearableFlags() []string { return slices.Sorted(maps.Keys(clearable)) }

// clearFlag exists because an empty value, which is most often an unset shell variable, must not remove a setting.
func clearFlag() cli.Flag {
	return listFlag("clear", "return this `SETTING` to its default: "+strings.Join(clearableFlags(), ", "))
}

func readClear(r *flagReader) []string {
	return readEach(r, "clear", func(typed string) (string, error) {
		flag, err := oneOf(clearableFlags()...)(strings.TrimLeft(typed, "-"))
		if err == nil && r.cmd.IsSet(flag) {
			err = fmt.Errorf("--%s is given too; leave out one of them", flag)
		}
		return clearable[flag], err
	})
}
