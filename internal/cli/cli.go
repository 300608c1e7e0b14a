// Package cli holds hookd's commands, one to a file. They are built on urfave/cli, which the name cli means
// in this package's code.
//
// Every flag is declared as text and parsed through a flagReader, so that one run reports all the mistakes in
// a command line. A command then either starts the service in this process (serve, demo and listen) or calls a
// running one through package client. All output passes through package display, which keeps the text of
// strangers from controlling the terminal.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cli/subsfile"
	"github.com/hookd/hookd/internal/render"
)

const (
	maxErrorBytes         = 4000
	duplicateSignalWindow = 250 * time.Millisecond
)

// Main runs a command line and returns the exit code: 0 for success, 1 for a failure and 2 for wrong usage.
// An empty version stands for the one that Go recorded in the binary.
func Main(version string, args []string) int {
	err := run(untilSignal(), cmp.Or(version, moduleVersion()), args)
	if err == nil {
		return 0
	}
	problems, ok := errors.AsType[subsfile.Problems](err)
	if !ok {
		problems = []string{err.Error()}
	}
	for _, problem := range problems {
		fmt.Fprintln(os.Stderr, "hookd:", syntax.Clean(maskURLs(problem), maxErrorBytes))
	}
	if _, ok := errors.AsType[*usageError](err); ok {
		return 2
	}
	return 1
}

// maskURLs hides the secrets of a webhook's URL that an error repeats, as when it was typed in the wrong place.
// Links to bsky.app stay whole, because they name accounts and lists.
func maskURLs(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		if !strings.Contains(word, "://bsky.app/") {
			words[i] = render.MaskText(word)
		}
	}
	return strings.Join(words, " ")
}

func run(ctx context.Context, version string, args []string) error {
	err := rootCommand(version).Run(ctx, args)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that has it, or choose another port", err)
	case err != nil && strings.HasPrefix(err.Error(), "could not parse "): // Only boolean flags are parsed by the library.
		return &usageError{"hookd", strings.TrimSuffix(err.Error(), ": parse error") + "; set it to true or false"}
	}
	return err
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. A second signal ends the process. That
// needs a call to os.Exit, because the kernel applies no default action to a container's first process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errors.New("interrupted"))
		// timeout(1), and wrappers that pass on a Ctrl-C, deliver one interrupt as two signals in quick succession.
		for first := time.Now(); time.Since(first) < duplicateSignalWindow; {
			<-signals
		}
		fmt.Fprintln(os.Stderr, "hookd: stopped at once by a second signal")
		os.Exit(1)
	}()
	return ctx
}
