package api

import (
	"time"

	"github.com/hookd/hookd/internal/wire"
)

// docs/api.md states each of these that a client can notice. Package wire has those that the CLI needs too.
const (
	maxBodyBytes      = 2 << 20 // It fits 10,000 accounts, even as profile URLs.
	minGuestBodyBytes = 256 << 10
	maxDiscardedBytes = 32 << 20 // of a body that is over its limit
	maxBodyValues     = 100_000  // A value takes more memory than its JSON.
	maxFilters        = 100
	maxSetsPerField   = 20 // Package match has the same limit.
	maxSetsPerOwner   = 1000
	maxGuestSets      = 20 // A guest may make this many, and name this many.

	smallBytes          = 32 << 10 // A body, an answer or an item of a list is large if it is over this.
	maxLargeBodies      = 2
	maxLargeAnswerBytes = 16 << 20
	maxPageBytes        = 4 << 20
	transferTimeout     = 30 * time.Second // for a body to arrive, or a large answer to be read

	maxNameLength  = 100 // characters
	maxURLBytes    = 2048
	maxHeaders     = 20
	maxHeaderBytes = 8 << 10 // names and values together

	defaultBatchEvents, maxBatchEvents  = wire.DefaultBatchEvents, 1000
	defaultBatchBytes, maxBatchBytes    = wire.DefaultBatchBytes, 4_000_000
	maxConcurrency, maxGuestConcurrency = 64, 4
	minTimeoutMs, maxTimeoutMs          = 1000, 120_000
	minRequestsPerSecond                = 0.0001 // That is one in under three hours.
	maxBatchWaitMs                      = 300_000
	defaultGrace, maxGrace              = 24 * time.Hour, 30 * 24 * time.Hour
	defaultPageSize                     = 100

	defaultPreviewSeconds, maxPreviewSeconds = 10, 30
	defaultPreviewEvents, maxPreviewEvents   = 20, 100
	maxPreviews                              = 8 // at once. Guests have as many again.
	maxPreviewsPerOwner, maxGuestPreviews    = 4, 2

	maxWarnings        = 50
	maxShownAccounts   = 100 // whose handles a subscription is shown with
	maxCheckedDIDs     = 25  // that one request asks the directory about
	didChecksPerMinute = 120
	didCheckTimeout    = 2 * time.Second

	parallelLookups   = 16
	lookupTimeout     = 30 * time.Second // for all the look-ups of one request
	challengeTimeout  = 5 * time.Second  // A PDS that proxies the call waits 10 s.
	guestLockTimeout  = 30 * time.Second // for a guest's earlier changes to end
	maxKeysPerOwner   = 50
	maxKeysWithGuests = 10_000 // Anyone can be a guest, so guests get no key once the server has this many.

	memberCallsPerMinute      = 6000
	guestLookupsPerMinute     = 200
	failedChallengesPerMinute = 20
	failedLoginsPerMinute     = 30
)
