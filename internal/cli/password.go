package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const maxPasswordBytes = 1024

// askPassword prompts on a terminal, without echo, and otherwise reads a line of stdin.
func askPassword(ctx context.Context, cmd *cli.Command, prompt string) (string, error) {
	read := func() ([]byte, error) {
		return bufio.NewReader(io.LimitReader(os.Stdin, maxPasswordBytes)).ReadBytes('\n')
	}
	terminal := int(os.Stdin.Fd())
	if state, err := term.GetState(terminal); err == nil {
		fmt.Fprint(cmd.ErrWriter, syntax.Clean(prompt, maxErrorBytes))
		defer fmt.Fprintln(cmd.ErrWriter)
		defer term.Restore(terminal, state) //nolint:errcheck // Without this, Ctrl-C would leave the echo off.
		read = func() ([]byte, error) { return term.ReadPassword(terminal) }
	}
	typed := make(chan string, 1)
	go func() { // A read of stdin cannot be cancelled, so this may last until the process ends.
		line, _ := read()
		typed <- strings.TrimSpace(string(line))
	}()
	select {
	case password := <-typed:
		if password == "" {
			return "", errors.New("no password was given; type an app password at the prompt, or send it on stdin")
		}
		return password, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
