package shm

import "testing"

func TestPartnerIsTheOnlyPeerOfSeveralWaitsInARow(t *testing.T) {
	world := newWorld(3)
	r, a, b := startRank(t, world, 0), startRank(t, world, 1), startRank(t, world, 2)
	toA, links := r.dialRank(a), map[*rank]*link{a: a.dialRank(r), b: b.dialRank(r)}
	sent := map[*rank]int{}
	isPartnerAfter := func(senders ...*rank) bool {
		for _, s := range senders {
			s.send(links[s], r, sent[s], sent[s]+1)
			sent[s]++
		}
		r.Engine.Lock()
		defer r.Engine.Unlock()
		return r.FindPartner() && r.Partner() == &toA.out.presence
	}
	isPartnerAfter(a, a, b, b) // Both have rings now.
	for _, interruption := range [][]*rank{{b}, {a, b}} {
		if isPartnerAfter(interruption...) || isPartnerAfter(a) {
			t.Error("there is a partner though another peer has just written")
		}
		for range waitsForPartner {
			isPartnerAfter(a)
		}
		if !isPartnerAfter(a) {
			t.Error("the only peer is no partner")
		}
		if isPartnerAfter() {
			t.Error("a wait for something else has a partner")
		}
	}
}
