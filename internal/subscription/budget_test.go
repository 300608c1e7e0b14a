package subscription

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestABudgetRefillsAndGuestsShareOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guests := newGuestsBudget()
		first, second, member := newOwnerBudget(true, guests), newOwnerBudget(true, guests), newOwnerBudget(false, guests)
		first.Spend(30 * time.Millisecond)
		if first.Available() || !second.Available() {
			t.Error("one guest's spending must stop that guest alone")
		}
		newOwnerBudget(true, guests).Spend(30 * time.Millisecond)
		if second.Available() || !member.Available() {
			t.Error("many guests' spending must stop the guests alone")
		}
		time.Sleep(time.Second)
		if !first.Available() || !second.Available() {
			t.Error("the budgets did not refill")
		}
	})
}

func TestGuestsRunAsideForAQuarterOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guests, start := newGuestsBudget(), time.Now()
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { _ = newOwnerBudget(true, guests).RunAside(t.Context(), func() { time.Sleep(time.Second) }) })
		}
		callers.Wait()
		if took := time.Since(start); took != 40*time.Second {
			t.Errorf("ten seconds of work took %v", took)
		}
	})
}
