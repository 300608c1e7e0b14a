package main

import (
	"fmt"

	"github.com/hookd/hookd/internal/simnet"
)

// newAccounts gives the accounts handles and profiles if the load has them. The handles are under one domain and the
// profiles on one PDS, which is the worst case for a limit on each host.
func (f firehose) newAccounts(m *measurement) []*simnet.Account {
	if !f.profiles {
		return m.network.NewAccounts(m.scaled(f.accounts))
	}
	accounts := make([]*simnet.Account, m.scaled(f.accounts))
	for i := range accounts {
		accounts[i] = m.network.NewAccount(fmt.Sprintf("person%d.bench.test", i))
		accounts[i].Fill(1, func(int) simnet.Op {
			avatar := simnet.Record{"cid": "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku", "mimeType": "image/jpeg"}
			return simnet.Put("app.bsky.actor.profile", "self", simnet.Record{"displayName": fmt.Sprint("Person ", i), "avatar": avatar})
		})
	}
	return accounts
}

// checkContext fails a run that was quick only because it left context out.
func (m *measurement) checkContext() error {
	if complete := int(m.receiver.withContext.Load()); complete != m.deliveries {
		return fmt.Errorf("only %d of %d deliveries had their author's handle and profile", complete, m.deliveries)
	}
	return nil
}
