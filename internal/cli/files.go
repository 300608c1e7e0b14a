package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookd/hookd/internal/cli/display"
)

// This file reads the files that a command line names. The path "-" is stdin.

const (
	maxTextBytes              = 512 << 20 // It fits the largest set, even in UTF-16.
	maxSubscriptionsFileBytes = 64 << 20  // It fits a set of a million DIDs.
)

func fileName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

func readFile(path string, limit int) (_ []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%s is over %s", fileName(path), display.Size(int64(limit)))
	}
	return content, err
}

// readText obeys a byte-order mark, which Windows saves with UTF-8 and UTF-16.
func readText(path string) (string, error) {
	content, err := readFile(path, maxTextBytes)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(text), err
}

// textOrFile reads a flag's value, which may be @FILE.
func textOrFile(typed string) (_ string, err error) {
	if path, isFile := strings.CutPrefix(strings.TrimSpace(typed), "@"); isFile {
		if typed, err = readText(path); err != nil {
			return "", err
		}
	}
	return nonEmpty(typed)
}
