package subscribe_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/subscribe"
)

// A Stream passes on a relay's frames until its context ends or a callback fails.
func Example() {
	network, err := simnet.New(simnet.Options{}) // It stands in for a real relay.
	if err != nil {
		log.Fatal(err)
	}
	defer network.Close()
	alice := network.NewAccount("alice.test")

	errEnough := errors.New("one commit is enough")
	stream := subscribe.Stream{
		URL: network.URL,
		OnListen: func(subscribe.Position) error {
			alice.Write(simnet.Post("hello"))
			return nil
		},
		OnFrame: func(f *subscribe.Frame) error {
			if f.Kind != subscribe.Commit {
				return nil
			}
			// Save f.Seq, and give it as From.Seq, to resume from here after a restart.
			for _, op := range f.Ops {
				fmt.Printf("%s %s\n", op.Action, op.Collection)
			}
			return errEnough
		},
	}
	fmt.Println(stream.Run(context.Background()))
	// Output:
	// create app.bsky.feed.post
	// one commit is enough
}
