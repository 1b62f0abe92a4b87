package cri

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheFirstImagesHaveTheTurnsAndNoneIsLeftOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var q queue
		var waiting []*queueEntry
		for range 1 + random.IntN(10) {
			waiting = append(waiting, q.join())
		}
		for len(waiting) > 0 {
			turns := []int{0, 1, 2, 2, 3}[min(len(waiting), 4)]
			for rank, p := range waiting {
				if p.hasTurn() != (rank < turns) {
					t.Fatalf("of %d images, number %d has the turn: %t", len(waiting), rank+1, p.hasTurn())
				}
			}
			finished := random.IntN(turns)
			waiting[finished].leave()
			waiting = slices.Delete(waiting, finished, finished+1)
		}
	}
}

func TestAWaitingImageWakesWhenItsTurnComes(t *testing.T) {
	var q queue
	first := q.join()
	_, last := q.join(), q.join()
	if last.hasTurn() {
		t.Fatal("the last of three did not wait")
	}
	go first.leave()
	if err := last.awaitTurn(t.Context()); err != nil || !last.hasTurn() {
		t.Errorf("it has the turn: %t (%v)", last.hasTurn(), err)
	}
}
