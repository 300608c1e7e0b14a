package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const accountsHelp = "Accounts are handles, DIDs or profile URLs. They come from the arguments and --file, or else from stdin.\n\n"

func accountsFileFlag() cli.Flag {
	return listFlag("file", "read accounts from this `FILE`, one to a line; - is stdin")
}

// readAccounts returns the accounts that follow a command's first argument or are in its files, in normal form.
// It checks them all, so that a slip on the last line is found before the first call is made.
func readAccounts(cmd *cli.Command) (accounts []string, err error) {
	files, typed := cmd.StringSlice("file"), cmd.Args().Tail()
	switch given := len(files)+len(typed) > 0; {
	case given && cmd.Bool("empty"):
		return nil, usageErrorf(cmd, "give accounts or --empty, not both")
	case given || cmd.Bool("empty"):
	case isTerminal(os.Stdin):
		return nil, usageErrorf(cmd, "give accounts after the set's name, or with --file")
	default:
		files = []string{"-"}
	}
	for _, argument := range typed {
		if argument == "-" {
			files = append(files, argument)
		} else if extension := strings.ToLower(filepath.Ext(argument)); extension == ".txt" || extension == ".csv" { // No handle ends like this.
			return nil, usageErrorf(cmd, "to read %s, put --file before it", argument)
		} else if accounts, err = appendAccounts(accounts, argument); err != nil {
			return nil, usageErrorf(cmd, "%v", err)
		}
	}
	for _, path := range files {
		more, err := readAccountsFile(path)
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, more...)
	}
	return accounts, nil
}

func readAccountsFile(path string) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	accounts, err := parseAccounts(text)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", fileName(path), err)
	}
	return accounts, nil
}

// parseAccounts reads a file of accounts, in which # begins a comment.
func parseAccounts(text string) (accounts []string, err error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if accounts, err = appendAccounts(accounts, line); err != nil {
			return nil, fmt.Errorf("line %d: %w; the file must hold only accounts, with # before a heading or a comment", i+1, err)
		}
	}
	return accounts, nil
}

// appendAccounts splits at spaces, and at the separators and quotes that spreadsheets and jq write.
func appendAccounts(accounts []string, text string) ([]string, error) {
	for typed := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"`, r) }) {
		account, err := syntax.Account(typed)
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}

func acceptHandlesFlag() *cli.BoolFlag {
	return boolFlag("accept-handle-changes", "follow a handle that now leads to another account than when it was last given")
}
