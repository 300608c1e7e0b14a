package match

// wantsFromAnyone is the most that a rule that names no accounts wants of such an operation.
func (ts *tables) wantsFromAnyone(collection []byte, op operation) Want {
	want := No
	if len(ts.envelopes) == 0 {
		return want
	}
	collectionKeys(collection, func(key []byte) {
		switch sum := ts.envelopes[string(key)][op]; {
		case sum[Yes] > 0:
			want = Yes
		case sum[Maybe] > 0:
			want = max(want, Maybe)
		}
	})
	return want
}

// visitNaming visits the rules for commits that name an account which is in sets, until visit returns false.
func (ts *tables) visitNaming(did []byte, sets []uint32, visit func(candidate) bool) {
	for p := ts.authors.find(did); p != nil; p = p.next {
		if r := p.compiled(); (r.given.DIDsIn == nil || overlap(r.sets.didsIn, sets)) && !visit(p.candidate) {
			return
		}
	}
	for _, set := range sets {
		for p := ts.authorSets.findSet(set); p != nil; p = p.next {
			if !visit(p.candidate) {
				return
			}
		}
	}
}

// lacksAccountSets reports whether findCandidates needs the sets of ev's account, and they are not yet known.
func (ts *tables) lacksAccountSets(ev *evaluation) bool {
	return (len(ts.authorSets.first) > 0 || len(ts.accountSets.first) > 0 && ev.kind != kindCommit) &&
		ev.kind != kindMember && !ev.memberships.askedAccount
}

// lacksSubjectSets is lacksAccountSets for the accounts that the record points at.
func (ts *tables) lacksSubjectSets(ev *evaluation) bool {
	return len(ts.subjectSets.first) > 0 && !ev.memberships.askedSubjects &&
		ev.kind == kindCommit && ts.wantsFromAnyone(ev.collection, ev.op) != No
}

// findCandidates adds to ev.candidates every rule that might match its event, some more than once.
func (ts *tables) findCandidates(ev *evaluation) {
	e := &ev.event
	if ev.kind == kindMember {
		ev.addCandidates(ts.memberEvents.findSet(e.Set))
		return
	}
	ev.addCandidates(ts.authors.find(e.DID))
	for _, set := range ev.memberships.account {
		ev.addCandidates(ts.authorSets.findSet(set))
		if ev.kind != kindCommit {
			ev.addCandidates(ts.accountSets.findSet(set))
		}
	}
	switch {
	case ev.kind == kindCommit:
		if ts.wantsFromAnyone(ev.collection, ev.op) != No {
			collectionKeys(ev.collection, func(key []byte) { ev.addCandidates(ts.collections[ev.op].find(key)) })
			ts.addCandidatesByContent(ev)
		}
	case ev.kind == kindLabel:
		ev.addCandidates(ts.accounts.find(e.DID))
		ev.addCandidates(ts.labels.first[labelKey(e.Label.Src, e.Label.Val)])
		ev.addCandidates(ts.labels.first[labelKey(e.Label.Src, anyLabel)])
	case ev.kind&kindMarkers != 0:
		ev.addCandidates(ts.accounts.find(e.DID))
		ev.addCandidates(ts.markers.first[e.Kind])
	}
}

func (ts *tables) addCandidatesByContent(ev *evaluation) {
	if len(ts.subjects.first) > 0 {
		for _, ref := range ev.record.read().references {
			ev.addCandidates(ts.subjects.find(ref))
		}
	}
	for _, m := range ev.memberships.subjects {
		ev.addCandidates(ts.subjectSets.findSet(m.set))
	}
	if len(ts.domains.first) > 0 {
		ev.record.linkHosts().anyDomain(func(domain []byte) bool {
			ev.addCandidates(ts.domains.find(domain))
			return false
		})
	}
	for field, rules := range ts.keywordRules {
		if rules == 0 {
			continue
		}
		ev.record.words(textField(field)).phrases(func(phrase []byte, length int, whole bool) bool {
			if whole {
				ev.addCandidates(ts.keywords.find(phrase))
			}
			return !isIndexedPrefix(length) || ts.keywordPrefixes[string(phrase)] > 0
		})
	}
	if len(ts.selfLabels.first) > 0 {
		for _, value := range ev.record.read().selfLabels {
			ev.addCandidates(ts.selfLabels.find(value))
			ev.addCandidates(ts.selfLabels.first[anyLabel])
		}
	}
}

// addCandidates adds a key's rules to the candidates, once however often a record repeats the key.
func (ev *evaluation) addCandidates(first *entry) {
	if first == nil {
		return
	}
	if _, again := ev.visited[first]; again {
		return
	}
	ev.visited[first] = struct{}{}
	for p := first; p != nil; p = p.next {
		ev.candidates = append(ev.candidates, p.candidate)
	}
}
