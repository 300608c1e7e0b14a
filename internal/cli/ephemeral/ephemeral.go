// Package ephemeral runs the service for as long as one command needs it, on a database that is then thrown away.
package ephemeral

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hookd/hookd/internal/server"
)

// Run calls use while the service runs. The context given to use ends when ctx does or the service fails.
// Run returns nil if it was ctx that ended.
func Run(ctx context.Context, config server.Config, use func(context.Context, *server.Server) error) error {
	data, err := os.MkdirTemp("", "hookd-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that you can write to", err)
	}
	defer os.RemoveAll(data)
	config.Data, config.Retention, config.MaxDisk = data, 24*time.Hour, 256<<20

	// Closing the terminal, or the end of `| head`, must not kill the process before it has removed the database.
	signal.Ignore(syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		var release context.CancelFunc
		ctx, release = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer release()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	service, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	stopped := make(chan error)
	go func() {
		err := service.Wait()
		stop()
		stopped <- err
	}()
	err = use(ctx, service)
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	stop()
	return errors.Join(err, <-stopped)
}
