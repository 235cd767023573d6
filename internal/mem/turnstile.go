package mem

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/monitor"
)

// turnstile lets newcomers overtake one who waits, but only while somebody
// who was there first is still inside. So nobody starves, and nobody waits for nothing.
type turnstile struct {
	inside []*ticket // the oldest first
	issued uint64
	shut   bool
}

type ticket struct {
	number uint64 // zero while outside
	// need is the least budget with which its holder can finish.
	need int64
	// underWay says that its holder has submitted something.
	underWay bool
}

// await returns nil while ready holds and the turnstile is open.
func (t *turnstile) await(ctx context.Context, mu *monitor.Monitor, ready func() bool) error {
	for arrival := t.issued; t.shut || !ready(); {
		if !t.shut && (len(t.inside) == 0 || t.inside[0].number > arrival) {
			t.shut = true
			defer t.open(mu)
			return mu.Await(ctx, ready)
		}
		if err := mu.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takeOver is await, and then keeps everybody out until open.
func (t *turnstile) takeOver(ctx context.Context, mu *monitor.Monitor, ready func() bool) error {
	err := t.await(ctx, mu, ready)
	t.shut = t.shut || err == nil
	return err
}

func (t *turnstile) open(mu *monitor.Monitor) {
	t.shut = false
	mu.Broadcast()
}

func (t *turnstile) isEmpty() bool { return len(t.inside) == 0 }

func (t *turnstile) enter(k *ticket) {
	t.issued++
	k.number, t.inside = t.issued, append(t.inside, k)
}

func (t *turnstile) exit(k *ticket) {
	if i := slices.Index(t.inside, k); i >= 0 {
		t.inside = slices.Delete(t.inside, i, i+1)
	}
	*k = ticket{}
}

func always() bool { return true }
