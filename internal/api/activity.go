package api

import (
	"encoding/json"
	"strings"

	"github.com/hookd/hookd/internal/wire"
)

// These handlers list what has happened to a subscription.

func (s *server) listEvents(c *call) error {
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	var ids []string
	if given, has := c.web.QueryParams()["ids"]; has {
		ids = append([]string{}, strings.Fields(strings.ReplaceAll(strings.Join(given, " "), ",", " "))...)
	}
	if len(ids) > wire.MaxEventIDs {
		return invalid("ids: at most %d are allowed; ask for the rest in another call", wire.MaxEventIDs)
	}
	readPage, err := s.Lifecycle.Events(sub.ID, ids)
	if err != nil {
		return err
	}
	handles := map[string]string{}
	return answerList(c, "events", handles, func(cursor string) ([]json.RawMessage, string, error) {
		list, err := readPage(cursor, 1)
		for _, e := range list.Events {
			s.addHandleOfEvent(handles, e)
		}
		return list.Events, list.Cursor, err
	})
}

func (s *server) listAttempts(c *call) error {
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	return answerList(c, "attempts", nil, func(cursor string) ([]wire.Attempt, string, error) {
		list, err := s.Lifecycle.Attempts(sub.ID, cursor, 1)
		return list.Attempts, list.Cursor, err
	})
}

func (s *server) listDeadLetters(c *call) error {
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	handles := map[string]string{}
	return answerList(c, "deadLetters", handles, func(cursor string) ([]wire.DeadLetter, string, error) {
		list, err := s.Lifecycle.DeadLetters(sub.ID, cursor, 1)
		for _, letter := range list.DeadLetters {
			s.addHandleOfEvent(handles, letter.Event)
		}
		return list.DeadLetters, list.Cursor, err
	})
}
