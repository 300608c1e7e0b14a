package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/hookd/hookd/internal/cli/display"
)

// show prints an answer for a person, or with --json for a program.
func show[T any](cmd *cli.Command, answer T, readable func(io.Writer, T) error) error {
	if cmd.Bool("json") {
		return display.JSON(cmd.Writer, answer)
	}
	return readable(cmd.Writer, answer)
}

// showList is show for a list, which --json prints inside the named field, as the API does.
func showList[T any](cmd *cli.Command, field string, items []T, readable func(io.Writer, []T) error, ifNone string) error {
	switch {
	case cmd.Bool("json"):
		return display.JSON(cmd.Writer, map[string][]T{field: items})
	case len(items) == 0:
		note(cmd, "%s", ifNone)
		return nil
	}
	return readable(cmd.Writer, items)
}

// note prints a remark on stderr, so that stdout holds only what was asked for.
func note(cmd *cli.Command, format string, args ...any) { display.Note(cmd.ErrWriter, format, args...) }

// confirm asks a person whether to go on. A script is not asked.
func confirm(ctx context.Context, cmd *cli.Command) bool {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) || !isTerminal(os.Stderr) {
		return true
	}
	fmt.Fprint(cmd.ErrWriter, "Go on? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func newBar() *display.Bar {
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	return &display.Bar{Out: os.Stderr, Width: width}
}

// feedFlags are for the commands that print events as they come.
func feedFlags() []cli.Flag {
	return []cli.Flag{
		stringFlag("count", "exit after `N` events"),
		boolFlag("json", "print each whole event as a line of JSON"),
	}
}

func feed(cmd *cli.Command) display.Feed {
	return display.Feed{Out: cmd.Writer, JSON: cmd.Bool("json")}
}
