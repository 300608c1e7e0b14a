package api

import "time"

// docs/api.md states each of these.
const (
	maxBodyBytes      = 2 << 20 // fits 10,000 accounts, even as profile URLs
	minGuestBodyBytes = 256 << 10
	bodyTimeout       = 30 * time.Second
	maxListLength     = 10_000
	maxBodyValues     = 100_000 // since a value takes more memory than its JSON
	maxFilters        = 100

	maxNameLength  = 100 // characters
	maxURLBytes    = 2048
	maxHeaders     = 20
	maxHeaderBytes = 8 << 10 // names and values together

	defaultBatchEvents, maxBatchEvents = 100, 1000
	defaultBatchBytes, maxBatchBytes   = 96 << 10, 4_000_000
	maxBatchWaitMs                     = 300_000
	defaultGrace, maxGrace             = 24 * time.Hour, 30 * 24 * time.Hour
	defaultPageSize, maxPageSize       = 100, 1000

	maxLookups        = 1000 // handles and labelers in one request
	parallelLookups   = 16
	lookupTimeout     = 30 * time.Second // for all of a request's
	challengeTimeout  = 5 * time.Second  // a PDS that proxies the call waits 10 s
	turnTimeout       = 30 * time.Second // for a guest's earlier changes to end
	maxKeysPerOwner   = 50
	maxKeysWithGuests = 10_000 // guests are numberless, so past this many keys in all they get no more

	memberCallsPerMinute      = 6000
	guestLookupsPerMinute     = 200
	failedChallengesPerMinute = 20
	failedLoginsPerMinute     = 30
)
