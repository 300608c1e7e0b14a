// Command hookd turns the AT Protocol firehose into signed webhooks, and is its own client.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxErrorBytes = 4000
	echoWithin    = 250 * time.Millisecond
)

func main() {
	err := run(untilSignal(), os.Args)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "hookd:", syntax.Clean(err.Error(), maxErrorBytes))
	if _, ok := errors.AsType[*usageError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(ctx context.Context, args []string) error {
	err := rootCommand().Run(ctx, args)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that has it, or choose another port", err)
	case err != nil && strings.HasPrefix(err.Error(), "could not parse "): // the library parses only switches
		return &usageError{"hookd", strings.TrimSuffix(err.Error(), ": parse error") + "; set it to true or false"}
	}
	return err
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The second ends the process,
// by hand because a container's first process has no default action to fall back on.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errors.New("interrupted"))
		// timeout(1), and wrappers that pass on a Ctrl-C, send one request as two signals.
		for first := time.Now(); time.Since(first) < echoWithin; {
			<-signals
		}
		fmt.Fprintln(os.Stderr, "hookd: stopped at once by a second signal")
		os.Exit(1)
	}()
	return ctx
}
