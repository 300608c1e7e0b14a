package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hookd/hookd/internal/backoff"
)

// A process is a running program.
type process struct {
	address, data, log string
	proc               procfs.Proc
	client             *http.Client
	peakMemory         atomic.Uint64 // bytes of anonymous memory, which leaves out the pages of a mapped database

	kill    context.CancelFunc
	running sync.WaitGroup
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// start runs the measurement's program.
func start(ctx context.Context, m *measurement) (*process, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	p := &process{
		address: address, data: filepath.Join(m.dir, "data"), log: filepath.Join(m.dir, "log"),
		client: &http.Client{Timeout: progressTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: parallelCalls}},
	}
	if err := os.MkdirAll(p.data, 0o700); err != nil {
		return nil, err
	}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	ctx, p.kill = context.WithCancel(ctx)
	args := m.program.command(m, p.address, p.data)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.proc, err = procfs.NewProc(cmd.Process.Pid)
	p.running.Go(func() {
		if _ = cmd.Wait(); ctx.Err() == nil {
			m.exited(fmt.Errorf("the program ended with %s", cmd.ProcessState))
		}
	})
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("measuring needs Linux's /proc: %w", err)
	}
	p.running.Go(func() {
		for backoff.Sleep(ctx, 50*time.Millisecond) == nil {
			p.sampleMemory()
		}
	})
	return p, nil
}

func (p *process) stop() {
	p.client.CloseIdleConnections()
	p.kill()
	p.running.Wait()
}

func (p *process) awaitListening(ctx context.Context) error {
	return awaitTrue(ctx, "the program to listen", func() bool {
		conn, err := net.Dial("tcp", p.address)
		return err == nil && conn.Close() == nil
	})
}

func (p *process) sampleMemory() {
	if status, err := p.proc.NewStatus(); err == nil && status.RssAnon > p.peakMemory.Load() {
		p.peakMemory.Store(status.RssAnon)
	}
}

// usage is what a process has used since it began.
type usage struct {
	cpuSeconds float64
	written    uint64 // bytes sent to storage
}

func (p *process) usage() (usage, error) {
	p.sampleMemory()
	stat, err := p.proc.Stat()
	if err != nil {
		return usage{}, err
	}
	disk, err := p.proc.IO()
	return usage{stat.CPUTime(), disk.WriteBytes}, err
}

func (p *process) databaseSize() (size int64) {
	files, _ := os.ReadDir(p.data)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

func (p *process) logTail() []byte {
	log, _ := os.ReadFile(p.log)
	return log[max(len(log)-2000, 0):]
}

// object is a JSON object in a request.
type object = map[string]any

func (p *process) call(ctx context.Context, method, path string, request object) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+p.address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/json"}}
	resp, err := p.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s answered %s: %s", path, resp.Status, answer)
	}
	return answer, err
}
