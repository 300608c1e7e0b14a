package fault

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"

	"github.com/hookd/hookd/test/internal/harness"
)

// A process is a hookd that keeps its folder and its log when it is started again.
type process struct {
	w         *world
	name      string
	data, log string
	args      []string

	hookd    *exec.Cmd
	exited   chan struct{} // nil while hookd is not meant to be running
	logStart int           // the offset in the log at which this run's lines begin
	foundURL string        // empty until it has been read from the log
	pid      atomic.Int64  // for other goroutines
}

// newProcess does not start it.
func (w *world) newProcess(name string, flags ...string) *process {
	path := *binary
	if path == "" {
		path = harness.Binary(w.T)
	}
	p := &process{w: w, name: name, data: w.TempDir(), log: filepath.Join(w.TempDir(), "log")}
	at := w.network.URL
	p.args = append([]string{
		path, "serve", "--listen", "127.0.0.1:0", "--data", p.data, "--admin-token", adminToken, "--allow-private",
		"--relay", at, "--plc", at, "--jetstream", at, "--handle-resolver", at,
	}, flags...)
	w.Cleanup(func() {
		defer p.reportLog()
		p.kill()
	})
	return p
}

func (p *process) reportLog() {
	log := p.readLog()
	if race := bytes.Index(log, []byte("DATA RACE")); race >= 0 {
		p.w.Errorf("%s has a data race:\n%s", p.name, log[race:min(race+6000, len(log))])
	} else if p.w.Failed() {
		p.w.Logf("the end of %s's log:\n%s", p.name, log[max(len(log)-4000, 0):])
	}
	p.w.must(os.WriteFile(filepath.Join(p.w.ArtifactDir(), p.name+".log"), log, 0o600))
}

func (p *process) readLog() []byte {
	log, _ := os.ReadFile(p.log) // There is none before the first start.
	return log
}

// start does not wait, so that a kill may fall while hookd is still opening its file.
func (p *process) start() {
	if p.w.wiped {
		p.w.must(os.RemoveAll(p.data))
	}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	p.w.must(err)
	defer log.Close()
	p.logStart, p.foundURL = len(p.readLog()), ""
	hookd, exited := harness.Command(nil, p.args[0], p.args[1:]...), make(chan struct{})
	hookd.Stdout, hookd.Stderr = log, log
	p.w.must(hookd.Start())
	p.hookd, p.exited = hookd, exited
	p.pid.Store(int64(hookd.Process.Pid))
	go func() {
		_ = hookd.Wait() // awaitExit checks how it ended.
		close(exited)
	}()
}

// kill sends SIGKILL, and fails the test if hookd had ended by itself.
func (p *process) kill() {
	if p.exited != nil {
		_ = p.hookd.Process.Kill()
		p.awaitExit("signal: killed")
	}
}

func (p *process) awaitExit(want string) {
	<-p.exited
	p.exited = nil
	if p.hookd.ProcessState.String() != want {
		p.w.Fatalf("%s ended with %q, want %q", p.name, p.hookd.ProcessState, want)
	}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) checkAlive() {
	if p.hasExited() {
		p.exited = nil
		p.w.Fatalf("%s ended by itself: %s", p.name, p.hookd.ProcessState)
	}
}

var listening = regexp.MustCompile(`url=(http://\S+) `)

// url is empty until hookd is listening.
func (p *process) url() string {
	if p.foundURL == "" {
		if found := listening.FindSubmatch(p.readLog()[p.logStart:]); found != nil {
			p.foundURL = string(found[1])
		}
	}
	return p.foundURL
}
