package cli

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/render"
)

// parseDuration adds days to Go's units: 3d, 1.5d, 1d12h.
func parseDuration(typed string) (time.Duration, error) {
	s := strings.ToLower(strings.ReplaceAll(typed, " ", ""))
	s = regexp.MustCompile(`[0-9.]+d`).ReplaceAllStringFunc(s, func(days string) string {
		n, err := strconv.ParseFloat(strings.TrimSuffix(days, "d"), 64)
		if err != nil {
			return days
		}
		return strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 12h or 3d", typed)
	}
	return d, nil
}

// parseSince reads a moment, or a duration that counts back from now. A time with no zone is local.
func parseSince(typed string, now time.Time) (time.Time, error) {
	s := strings.ToUpper(strings.TrimSpace(typed))
	if d, err := parseDuration(strings.TrimSuffix(s, "AGO")); err == nil {
		return now.Add(-d), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 2026-01-02 or 2026-01-02T15:04:05Z, or an age such as 2h or 3d", typed)
}

func parseSize(typed string) (int64, error) {
	n, err := humanize.ParseBytes(strings.TrimSpace(typed))
	if err != nil || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size such as 64MiB or 2GB", typed)
	}
	return int64(n), nil
}

func parseCount(typed string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(typed))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number, 0 or more", typed)
	}
	return n, nil
}

func parseSequence(typed string) (int64, error) {
	n, err := parseCount(typed)
	return int64(n), err
}

func parseRate(typed string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(typed), 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number, 0 or more", typed)
	}
	return n, nil
}

func aboveZero[T ~int | ~int64 | ~float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(typed string) (T, error) {
		n, err := parse(typed)
		if err == nil && n == 0 {
			err = fmt.Errorf("%q is not more than 0", typed)
		}
		return n, err
	}
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(typed string) (string, error) {
		if s := strings.ToLower(strings.TrimSpace(typed)); slices.Contains(choices, s) {
			return s, nil
		}
		return "", fmt.Errorf("%q is not one of %s", typed, strings.Join(choices, ", "))
	}
}

// parseAddress reads an address to listen on. A bare port means that port on 127.0.0.1.
func parseAddress(typed string) (string, error) {
	s := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(typed), "http://"), "/")
	if !strings.Contains(s, ":") {
		s = "127.0.0.1:" + s
	}
	_, port, _ := net.SplitHostPort(s)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%q is not an address such as 127.0.0.1:8080 or [::1]:8080, or :8080 for every interface", typed)
	}
	return s, nil
}

// parseNetwork reads a CIDR, or a single address as a network of one.
func parseNetwork(typed string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(typed); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(typed)
	if err != nil {
		return prefix, fmt.Errorf("%q is not a network such as 10.0.0.0/8 or fdaa::/16", typed)
	}
	return prefix.Masked(), nil
}

// parseReceiver reads a URL to forward to. With no scheme it is plain HTTP, unless it is Discord's or Slack's.
// A bare port is on this machine.
func parseReceiver(typed string) (*url.URL, error) {
	s := strings.TrimSpace(typed)
	if port := regexp.MustCompile(`^:?([0-9]+(/.*)?)$`).FindStringSubmatch(s); port != nil {
		s = "localhost:" + port[1]
	}
	if render.Detect("https://"+s) != render.Events {
		s = "https://" + s
	} else if !strings.Contains(s, "://") {
		s = "http://" + s
	}
	if err := (guard.Policy{AllowPrivate: true}).CheckURL(s); err != nil {
		return nil, errors.New("it is not a URL such as http://localhost:3000/hook")
	}
	return url.Parse(s)
}
