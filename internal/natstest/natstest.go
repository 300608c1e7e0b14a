// Package natstest runs real NATS servers on loopback, for tests and benchmarks. It needs nats-server on the PATH.
package natstest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const program = "nats-server"

// ErrNotInstalled is a reason to skip a test.
var ErrNotInstalled = errors.New("nats-server is not on the PATH; CONTRIBUTING.md says how to install it")

// A Server is one nats-server, which keeps its ports and its files when it is started again.
type Server struct {
	Name       string
	Address    string // host and port, for clients
	MonitorURL string
	Folder     string // It holds the configuration, the log and JetStream's files.

	route   string
	process *exec.Cmd // nil while it is not running
}

// A Deployment is one server, or several in a cluster.
type Deployment []*Server

// Start returns when JetStream answers on every server. jetstream holds further settings for that block of the
// configuration, such as "sync_interval: always".
func Start(folder string, servers int, jetstream string) (d Deployment, err error) {
	if _, err := exec.LookPath(program); err != nil {
		return nil, ErrNotInstalled
	}
	addresses, err := freeAddresses(3 * servers)
	if err != nil {
		return nil, err
	}
	for i := range servers {
		name := fmt.Sprint("nats", i+1)
		d = append(d, &Server{
			Name: name, Folder: filepath.Join(folder, name), Address: addresses[3*i], MonitorURL: "http://" + addresses[3*i+1], route: addresses[3*i+2],
		})
	}
	for _, s := range d {
		err = errors.Join(err, d.Configure(s, jetstream), s.Start())
	}
	for _, s := range d {
		if err == nil {
			err = s.AwaitHealthy()
		}
	}
	if err != nil {
		d.Kill()
	}
	return d, err
}

// freeAddresses keeps below the ports that the system hands out, so that no other test gets those of a killed server.
func freeAddresses(count int) (addresses []string, err error) {
	for len(addresses) < count {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(22000)))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses, nil
}

// Configure writes the settings with which a server starts next. The servers do not tell clients of each other, so that
// a test can put a proxy in between.
func (d Deployment) Configure(s *Server, jetstream string) error {
	config := fmt.Sprintf("server_name: %s\nlisten: %s\nhttp: %s\nlog_file: %q\njetstream {\nstore_dir: %q\n%s\n}\n",
		s.Name, s.Address, strings.TrimPrefix(s.MonitorURL, "http://"), filepath.Join(s.Folder, "log"), s.Folder, jetstream)
	if len(d) > 1 {
		config += fmt.Sprintf("cluster {\nname: test\nlisten: %s\nno_advertise: true\nroutes: [\n", s.route)
		for _, other := range d {
			config += "nats://" + other.route + "\n"
		}
		config += "]\n}\n"
	}
	return errors.Join(os.MkdirAll(s.Folder, 0o700), os.WriteFile(filepath.Join(s.Folder, "config"), []byte(config), 0o600))
}

// URL is the value for --nats.
func (d Deployment) URL() string {
	var urls []string
	for _, s := range d {
		urls = append(urls, "nats://"+s.Address)
	}
	return strings.Join(urls, ",")
}

// Kill ends every server that is running.
func (d Deployment) Kill() {
	for _, s := range d {
		s.Kill()
	}
}

// Start does not wait for the server to be ready.
func (s *Server) Start() error {
	process := exec.Command(program, "--config", filepath.Join(s.Folder, "config"))
	endWithParent(process)
	err := process.Start()
	if err == nil {
		s.process = process
	}
	return err
}

// PID is 0 while the server is not running.
func (s *Server) PID() int {
	if s.process == nil {
		return 0
	}
	return s.process.Process.Pid
}

// Kill sends SIGKILL, and waits for the server to end.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended by itself.
		_ = s.process.Wait()
		s.process = nil
	}
}

// AwaitHealthy returns when the server's JetStream has a leader and its streams are up to date.
func (s *Server) AwaitHealthy() error {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if resp, err := client.Get(s.MonitorURL + "/healthz"); err == nil {
			if resp.Body.Close(); resp.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.Folder, "log"))
	return fmt.Errorf("%s is not healthy after a minute; its log ends:\n%s", s.Name, log[max(len(log)-2000, 0):])
}

// ForTest starts servers that end with a test, or skips the test.
func ForTest(t *testing.T, servers int, jetstream string) Deployment {
	t.Helper()
	d, err := Start(t.TempDir(), servers, jetstream)
	if errors.Is(err, ErrNotInstalled) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Kill)
	return d
}
