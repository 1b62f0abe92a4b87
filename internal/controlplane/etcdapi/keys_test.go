package etcdapi

import (
	"math/rand/v2"
	"testing"
)

func TestTransactionsFitEtcdsLimits(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]byte, 3<<19)
	for range 100 {
		largest := 1 + random.IntN(len(values))>>random.IntN(16)
		entries := make([]*Entry, 1+random.IntN(400))
		for i := range entries {
			entries[i] = &Entry{Value: values[:random.IntN(largest)]}
		}
		count, size := fitInTransaction(entries), 0
		for _, entry := range entries[:count] {
			size += len(entry.Value)
		}
		isFull := count == len(entries) || count == maxTransactionKeys || size+len(entries[count].Value) > maxTransactionBytes
		if count < 1 || count > maxTransactionKeys || count > 1 && size > maxTransactionBytes || !isFull {
			t.Fatalf("%d of %d entries, with %d bytes", count, len(entries), size)
		}
	}
}
