//go:build examples

package examples_test

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

// TestFirstBot does what docs/first-bot.md says, with the page's own commands and code.
func TestFirstBot(t *testing.T) {
	t.Parallel()
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	b := newBotTest(t, harness.Hookd{}, network, "bot.test")
	port, folder := freePort(t), t.TempDir()
	blocks := codeBlocks(t, "../../docs/first-bot.md", strings.NewReplacer("bot.example", "bot.test", "https://bsky.social", b.pds.url, "3000", port))
	if len(blocks) != 7 {
		t.Fatalf("the page has %d blocks of code, and this test knows 7", len(blocks))
	}
	install, code, start, listen, serve, register, inspect := blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5], blocks[6]
	sh := shell{folder: folder, env: []string{
		"PATH=" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH"), "HOME=" + folder, "XDG_CONFIG_HOME=" + folder,
		"HOOKD_RELAY=" + network.URL, "HOOKD_PLC=" + network.URL, "HOOKD_HANDLE_RESOLVER=" + network.URL, "HOOKD_JETSTREAM=" + network.URL,
		"HOOKD_DEFAULT_LABELER=" + network.NewLabeler("").DID, "HOOKD_ALLOW_NET=127.0.0.1", "HOOKD_LISTEN=127.0.0.1:" + freePort(t),
	}}

	// Tests stay on loopback, so this npm takes a package from those that the examples have installed.
	modules, _ := filepath.Abs("../../examples/node_modules")
	sh.run(t, `npm() { [ "$1" = install ] && mkdir node_modules && ln -s "`+modules+`/$2" node_modules; }; `+install)
	if err := os.WriteFile(filepath.Join(folder, "bot.mjs"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	bot := sh.start(t, start)
	bot.Await(t, "listening")
	if status, _ := harness.Send(t, http.MethodPost, "http://127.0.0.1:"+port, nil, []byte(`{"events": []}`)); status != http.StatusUnauthorized {
		t.Errorf("a request without a signature got %d", status)
	}

	var mentions []string
	t.Run("listen", func(t *testing.T) {
		listening := sh.start(t, listen)
		listening.Await(t, "Ready")
		b.alice.Write(simnet.Reply(b.account.Write(simnet.Post("news")), "a reply is no mention"))
		mentions = append(mentions, b.mention(t, bot))
	})
	t.Run("serve", func(t *testing.T) {
		harness.AwaitReady(t, sh.start(t, serve))
		sh.run(t, register)
		b.pds.expireSession()
		mentions = append(mentions, b.mention(t, bot))
		if output := sh.run(t, inspect); !strings.Contains(output, "Last match") || !strings.Contains(output, "ExpiredToken") {
			t.Errorf("the last commands show neither the match nor the bot's answer:\n%s", output)
		}
	})
	if got := b.pds.answered(); !slices.Equal(got, mentions) {
		t.Fatalf("replied to %q, want one reply to each of %q", got, mentions)
	}
	for _, uri := range mentions {
		if got, want := b.pds.replyTo(uri), "Hello, "+b.alice.Handle()+"!"; got != want {
			t.Errorf("the reply is %q, want %q", got, want)
		}
	}
}

func codeBlocks(t *testing.T, path string, names *strings.Replacer) (blocks []string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, names.Replace(block[1]))
	}
	return blocks
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// A shell runs each script as if it were typed into a new terminal.
type shell struct {
	folder string
	env    []string
}

func (s shell) run(t *testing.T, script string) string {
	t.Helper()
	cmd := harness.Command(s.env, "bash", "-ec", script)
	cmd.Dir = s.folder
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// start runs a script until the test ends, and then presses Ctrl-C.
func (s shell) start(t *testing.T, script string) *harness.Process {
	cmd := harness.Command(s.env, "bash", "-ec", script)
	cmd.Dir, cmd.SysProcAttr = s.folder, &syscall.SysProcAttr{Setpgid: true}
	p := harness.Start(t, cmd)
	t.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }) // It may have ended.
	return p
}
