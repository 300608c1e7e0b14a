package cluster

import (
	"context"
	"net"
	"net/http"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/internal/cluster/tunnel"
	"github.com/hookd/hookd/internal/history"
)

func (s *shared) downloadsSubject(node string) string { return s.subject("downloads." + node) }

// serveDownloads fetches repositories for the reader's backfills, until ctx ends.
func (s *session) serveDownloads(ctx context.Context) error {
	guarded := s.node.Guard.Client()
	defer guarded.CloseIdleConnections()
	downloader := history.Downloader(guarded, s.node.Resolver, s.node.copyFolder(), s.db.MaxBytes())
	return s.serve(ctx, s.downloadsSubject(s.id), s.connected, downloader)
}

// Downloader reaches the node that is to fetch an account's repository, or returns nil if that is the reader.
// It goes by the account, so that subscriptions which need the same one share the download.
func (r *Reader) Downloader(did string) http.RoundTripper {
	s := r.session
	node := dueTo(stayingNodes(r.shares.Load()), int(xxh3.HashString(did)>>40))
	if node == "" || node == s.id {
		return nil
	}
	return oneCall(func(ctx context.Context, _, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		return tunnel.Dial(ctx, s.conn.Conn, s.downloadsSubject(node))
	})
}
