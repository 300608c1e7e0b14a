package main

import (
	"time"
)

const networkRate = 400 // commits a second

type scenario struct {
	name, about string
	load        load
	suitsTap    bool
}

var scenarios = []scenario{
	{"all", "verify and deliver every commit, at full speed",
		firehose{accounts: 2000, commits: 30_000, subscribe: everything(1)}, true},
	{"all-live", "the same, at the network's 400 commits a second",
		firehose{accounts: 1000, commits: 6000, rate: networkRate, subscribe: everything(1)}, true},
	{"all-surge", "the same, at ten times that rate",
		firehose{accounts: 2000, commits: 60_000, rate: 10 * networkRate, subscribe: everything(1)}, false},
	{"bot", "follow 10 accounts of 2,000, at full speed",
		firehose{accounts: 2000, commits: 60_000, subscribe: fewAccounts}, true},
	{"bot-live", "the same, at the network's rate",
		firehose{accounts: 2000, commits: 6000, rate: networkRate, subscribe: fewAccounts}, true},
	{"bot-surge", "the same, at ten times that rate",
		firehose{accounts: 2000, commits: 60_000, rate: 10 * networkRate, subscribe: fewAccounts}, false},
	{"cold", "deliver every commit at the network's rate, each key unknown and 70 ms away",
		firehose{accounts: 6000, commits: 6000, rate: networkRate, cold: true, lookup: 70 * time.Millisecond, subscribe: everything(1)}, false},
	{"fanout", "10,000 subscriptions to 2 accounts each, at the network's rate; a tenth never answer",
		firehose{accounts: 2000, commits: 6000, rate: networkRate, subscribe: fanout, besideBare: true}, false},
	{"subs-1k", "1,000 subscriptions to an account each, at the network's rate", subscribers(1000), false},
	{"subs-10k", "the same work over 10,000", subscribers(10_000), false},
	{"subs-100k", "the same work over 100,000", subscribers(100_000), false},
	{"subs-1m", "the same work over 1,000,000, after a kill; they take minutes to register",
		firehose{accounts: 1_000_000, commits: 24_000, rate: networkRate, subscribe: oneEach, restart: true, disk: "4GiB"}, false},
	{"accounts-100k", "look up, verify and deliver one small commit from each of 100,000 accounts", unknownAccounts(100_000), false},
	{"accounts-1m", "the same for 1,000,000, which takes minutes", unknownAccounts(1_000_000), false},
	{"deliveries", "100 subscriptions to every commit, at full speed",
		firehose{accounts: 2000, commits: 20_000, subscribe: everything(100)}, false},
	{"requests", "the same, with one event to a request",
		firehose{accounts: 200, commits: 2000, maxEvents: 1, subscribe: everything(100), besideBare: true}, false},
	{"parallel", "32 requests in flight, of one event each, to a receiver that takes 300 ms",
		firehose{accounts: 200, commits: 1500, maxEvents: 1, answer: 300 * time.Millisecond, subscribe: inParallel(32)}, false},
	{"context", "as all, with each event's author and links, which are cached",
		firehose{accounts: 2000, commits: 30_000, profiles: true, subscribe: withContext(1)}, false},
	{"context-100", "as deliveries, with the same context",
		firehose{accounts: 2000, commits: 20_000, profiles: true, subscribe: withContext(100)}, false},
	{"context-cold", "as cold, with the same context; each handle and profile is unknown and 70 ms away too",
		firehose{accounts: 6000, commits: 6000, rate: networkRate, cold: true, lookup: 70 * time.Millisecond, profiles: true, subscribe: withContext(1)}, false},
	{"set-1m", "as bot, with the 10 accounts in a set of 1,000,000",
		firehose{accounts: 2000, commits: 60_000, subscribe: fewAccounts, members: 1_000_000}, false},
	{"set-1m-restart", "the same, after a kill",
		firehose{accounts: 2000, commits: 60_000, subscribe: fewAccounts, members: 1_000_000, restart: true}, false},
	{"change-100", "add or remove one member at a time, in a set of 100", setChanges{members: 100, calls: 4000}, false},
	{"change-1m", "the same, in a set of 1,000,000", setChanges{members: 1_000_000, calls: 4000}, false},
	{"follows-1", "one subscription names an account's follows, which come at the network's rate", sharedFollows{subscriptions: 1, follows: 4000}, false},
	{"follows-1k", "the same, for 1,000 subscriptions", sharedFollows{subscriptions: 1000, follows: 4000}, false},
	{"list-1m", "download, verify and store a list of 1,000,000 items, which takes minutes", list{items: 1_000_000}, false},
	{"backfill-repo", "verify and deliver a repository of 500,000 records", repositories{accounts: 1, records: 500_000}, true},
	{"backfill-accounts", "the same for 5,000 repositories of 10 records", repositories{accounts: 5000, records: 50_000}, true},
	{"backfill-set", "the same, in a set with 45,000 deleted accounts, which takes minutes", repositories{accounts: 5000, records: 50_000, deleted: 45_000}, false},
	{"labels-past", "verify and deliver a labeler's 50,000 past labels", labels{count: 50_000, past: true}, false},
	{"labels-behind", "catch up with as many on its live stream", labels{count: 50_000}, false},
	{"backfill-archive", "deliver 1 GB of Jetstream's archive, which takes minutes", archive{bytes: 1e9}, false},
}

func subscribers(count int) firehose {
	return firehose{accounts: count, commits: 6000, rate: networkRate, subscribe: oneEach}
}

func unknownAccounts(count int) firehose {
	return firehose{accounts: count, commits: count, cold: true, signedAsSent: true, subscribe: everything(1)}
}
