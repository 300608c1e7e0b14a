package cluster

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/cluster/stream"
)

// formatVersion is the version of what is kept in NATS: the streams, their subjects, and the field names of their messages.
// Those hold a database and its changes, so a new format of the database needs a new one here too.
const formatVersion = 1

const formatKey = "hookd.format" // in each stream's metadata

// NATS says where a cluster keeps its state.
type NATS struct {
	stream.Options
	Prefix   string // begins the name of every stream and subject
	Replicas int
}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// Check returns an error that names the flag at fault.
func (o NATS) Check() error {
	if !validPrefix.MatchString(o.Prefix) {
		return fmt.Errorf("--nats-prefix: %q may have only letters, digits, - and _, and 64 at most", o.Prefix)
	}
	if o.Replicas < 1 || o.Replicas > 5 {
		return fmt.Errorf("--nats-replicas: NATS keeps from 1 to 5 copies, not %d", o.Replicas)
	}
	return nil
}

func (o NATS) subject(name string) string { return o.Prefix + "." + name }

// shared is what the nodes have in common.
type shared struct {
	NATS
	conn    *stream.Conn
	log     *stream.Stream // the database: a snapshot, and the commits since
	reports *stream.Stream // what the nodes have delivered, until it is in the database
	leases  *stream.Stream // who is alive, and who reads
}

// openShared creates the streams if need be.
func openShared(ctx context.Context, conn *stream.Conn, o NATS) (*shared, error) {
	s, err := &shared{NATS: o, conn: conn}, conn.CheckJetStream(ctx)
	open := func(name string, c stream.Config) (opened *stream.Stream) {
		if err == nil {
			c.Name, c.Replicas, c.Metadata = o.Prefix+"_"+name, o.Replicas, map[string]string{formatKey: strconv.Itoa(formatVersion)}
			opened, err = conn.Open(ctx, c, checkMetadata)
		}
		return opened
	}
	s.log = open("log", stream.Config{Subjects: []string{o.subject("log.>")}})
	s.reports = open("reports", stream.Config{Subjects: []string{o.subject("reports")}})
	s.leases = open("leases", stream.Config{Subjects: []string{o.subject("leases.>")}, KeepFor: leaseKept})
	return s, err
}

// writeTimeout is longer than NATS takes to choose a new leader for a stream.
const writeTimeout = 12 * time.Second

// put writes to the log's stream.
func (s *shared) put(ctx context.Context, subject string, after uint64, data []byte) (seq uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.log.Put(ctx, subject, after, data)
}

func checkMetadata(metadata map[string]string) error {
	found, err := strconv.Atoi(metadata[formatKey])
	if err != nil {
		return stream.Setupf("it is not hookd's: choose another --nats-prefix")
	}
	return checkFormat(found)
}

func checkFormat(found int) error {
	if found > formatVersion {
		return stream.Setupf("a newer hookd wrote it (format %d, and this one reads up to %d): upgrade", found, formatVersion)
	}
	return nil
}

var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	// A receiver's answer is a string that need not be UTF-8.
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

// encode writes a message, which is a byte for the format and then CBOR.
func encode[T any](message *T) []byte {
	b, _ := encoding.Marshal(message) // Messages have only plain fields, which cannot fail.
	return append([]byte{formatVersion}, b...)
}

// decode returns the zero value for a message that is absent.
func decode[T any](data []byte) (*T, error) {
	message := new(T)
	if len(data) == 0 {
		return message, nil
	}
	err := checkFormat(int(data[0]))
	if err == nil {
		err = decoding.Unmarshal(data[1:], message)
	}
	if err != nil {
		return nil, fmt.Errorf("read a message from NATS: %w", err)
	}
	return message, nil
}
