package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

// A savedLogin is all that `hookd login` keeps. The zero value is no login.
type savedLogin struct {
	URL   string `json:"url"`
	KeyID string `json:"keyId"`
	Key   string `json:"key"`
}

const loginFile = "login.json"

func configPath(file string) (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for hookd's settings: %w", err)
	}
	return filepath.Join(dir, "hookd", file), nil
}

// prepareConfig is configPath for a file that is about to be written.
func prepareConfig(file string) (string, error) {
	path, err := configPath(file)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", fmt.Errorf("%w; hookd must be able to write to your settings folder", err)
	}
	return path, nil
}

func loadLogin() (login savedLogin, err error) {
	path, err := configPath(loginFile)
	if err != nil {
		return login, nil // A user with no home folder, as in a container, has no login.
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return login, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &login)
	}
	if err != nil {
		return savedLogin{}, fmt.Errorf("read the saved login: %w; delete %s, and run `hookd login` again", err, path)
	}
	return login, nil
}

// writePrivate makes a file that only its owner can read, and that appears whole or not at all.
// Pass os.Rename as place to replace an existing file, or os.Link to fail if there is one.
func writePrivate(path string, place func(from, to string) error, fill func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return fmt.Errorf("write %s: %w; check that its folder exists and is yours to write to", path, errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := fill(temp); err != nil {
		return err
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return place(temp.Name(), path)
}

// savedSecret returns the same secret in every run, so that a receiver needs to be set up only once.
func savedSecret() (string, error) {
	path, err := prepareConfig("listen-secret")
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Two runs often start together, one of them with --print-secret. os.Link lets only the first write the file.
		err = writePrivate(path, os.Link, func(w io.Writer) error { return display.Line(w, "%s", deliver.NewSecret()) })
		if err == nil || errors.Is(err, fs.ErrExist) {
			content, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(content))
	if err := deliver.CheckSecret(secret); err != nil {
		return "", fmt.Errorf("%s: %w; delete the file to get a new one", path, err)
	}
	return secret, nil
}

func (l savedLogin) revoke(ctx context.Context) error {
	return (&client.Client{URL: l.URL, Token: l.Key}).DeleteKey(ctx, l.KeyID)
}
