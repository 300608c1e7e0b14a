package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

func rootCommand(version string) *cli.Command {
	root := &cli.Command{
		Name:    "hookd",
		Usage:   "turn the AT Protocol firehose into signed webhooks",
		Version: version,
		Description: `Examples:
  hookd demo
  hookd listen --did alice.example --forward http://localhost:3000/hook
  hookd serve --allow alice.example
  hookd subs create https://discord.com/api/webhooks/ID/TOKEN --did bsky.app
  hookd subs create https://bot.example/hook --name my-bot --subject bot.example`,
		Commands: []*cli.Command{
			demoCommand(), serveCommand(), listenCommand(), loginCommand(), logoutCommand(), subsCommand(), setsCommand(),
			previewCommand(), applyCommand(), exportCommand(), keysCommand(), statusCommand(), healthCommand(), backupCommand(),
			compactCommand(), migrateCommand(), versionCommand(),
		},
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: describeCompletion,
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {}, // Main reports errors.
	}
	_ = root.Walk(func(c *cli.Command) error {
		c.OnUsageError = explainUsage
		c.DisableSliceFlagSeparator = true // A comma may be part of a keyword, a header or JSON.
		if c.Action == nil {
			c.Action = chooseCommand
		} else {
			c.HideHelpCommand = true // A subscription may be named "help".
			c.ArgValidator = countArguments
		}
		return nil
	})
	return root
}

func describeCompletion(c *cli.Command) {
	c.Hidden, c.Usage, c.Action, c.OnUsageError = false, "print a shell's completion script", chooseCommand, explainUsage
}

// A usageError is a command line that cannot be carried out as typed.
type usageError struct{ command, problem string }

func (e *usageError) Error() string { return fmt.Sprintf("%s (see `%s --help`)", e.problem, e.command) }

func usageErrorf(cmd *cli.Command, format string, args ...any) error {
	return &usageError{cmd.FullName(), fmt.Sprintf(format, args...)}
}

func explainUsage(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return usageErrorf(cmd, "%v", err)
	}
	if len(cmd.VisibleCommands()) > 0 {
		return usageErrorf(cmd, "%s has no flag --%s; a command's flags come after its name", cmd.Name, name)
	}
	if nearest := cli.SuggestFlag(slices.Concat(cmd.Flags, cmd.VisiblePersistentFlags()), name, true); nearest != "" {
		return usageErrorf(cmd, "there is no flag --%s; did you mean %s?", name, nearest)
	}
	return usageErrorf(cmd, "there is no flag --%s", name)
}

// chooseCommand is the action of a command that only groups others.
func chooseCommand(_ context.Context, cmd *cli.Command) error {
	switch typed := cmd.Args().First(); {
	case typed != "":
		return usageErrorf(cmd, "there is no command %q; did you mean %q?", typed, cli.SuggestCommand(cmd.Commands, strings.ToLower(typed)))
	case cmd == cmd.Root():
		return cli.ShowRootCommandHelp(cmd)
	}
	return cli.ShowSubcommandHelp(cmd)
}

// countArguments checks the arguments against the command's ArgsUsage, in which brackets mark what is optional,
// and dots what may be repeated. Its errors never repeat an argument, because an extra one may be a secret
// whose flag was forgotten.
func countArguments(_ context.Context, cmd *cli.Command) error {
	names := strings.Fields(cmd.ArgsUsage)
	switch {
	case cmd.NArg() > 0 && len(names) == 0:
		return usageErrorf(cmd, "%s takes only flags: quote a value that has spaces, and turn a switch off as --flag=false", cmd.Name)
	case cmd.NArg() > len(names) && !strings.HasSuffix(cmd.ArgsUsage, "...]"):
		return usageErrorf(cmd, "%s takes only %s and flags: quote a value that has spaces, and repeat a flag for each value", cmd.Name, cmd.ArgsUsage)
	}
	for i, name := range names {
		if name[0] != '[' && strings.TrimSpace(cmd.Args().Get(i)) == "" {
			return usageErrorf(cmd, "%s is missing", name)
		}
	}
	return nil
}
