// Command hookd turns the AT Protocol firehose into signed webhooks, and is its own client.
package main

import (
	"os"

	"github.com/hookd/hookd/internal/cli"
)

// version is set by a release build, with -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(cli.Main(version, os.Args)) }
