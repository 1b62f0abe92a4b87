package etcdapi

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/codes"
)

// Entry is a key with its value.
type Entry = mvccpb.KeyValue

// Get returns a key's value, which is nil if there is no such key, and etcd's current revision.
func (c *Client) Get(ctx context.Context, key string) (value []byte, revision int64, err error) {
	answer, err := c.kv().Range(ctx, &pb.RangeRequest{Key: []byte(key)})
	if err != nil {
		return nil, 0, err
	}
	if len(answer.Kvs) > 0 {
		value = answer.Kvs[0].Value
	}
	return value, answer.Header.Revision, nil
}

// ChangedSince reports whether any key under a prefix was written after a revision.
func (c *Client) ChangedSince(ctx context.Context, prefix string, revision int64) (bool, error) {
	answer, err := c.kv().Range(ctx, &pb.RangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix), KeysOnly: true, MinModRevision: revision + 1})
	return err == nil && len(answer.Kvs) > 0, err
}

// endOf is the first key after all those with a prefix, which ends in an ASCII character.
func endOf(prefix string) []byte {
	return append([]byte(prefix[:len(prefix)-1]), prefix[len(prefix)-1]+1)
}

// pageBytes is what Read aims for. Pages grow and shrink with the size of the values.
const pageBytes = 2 << 20

// Read passes on every key under a prefix as it was at a revision, a page at a time, with the number of keys that are left.
func (c *Client) Read(ctx context.Context, prefix string, revision int64, see func(page []*Entry, left int) error) error {
	request := &pb.RangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix), Revision: revision, Limit: 500}
	for {
		answer, err := c.kv().Range(ctx, request)
		switch {
		case hasCode(err, codes.ResourceExhausted) && request.Limit > 1:
			request.Limit = max(1, request.Limit/8)
			continue
		case hasCode(err, codes.OutOfRange):
			return errors.New("reading took longer than etcd keeps old revisions, which is five minutes by default")
		case err != nil:
			return err
		}
		if err := see(answer.Kvs, int(answer.Count)-len(answer.Kvs)); err != nil || !answer.More {
			return err
		}
		request.Key = append(slices.Clone(answer.Kvs[len(answer.Kvs)-1].Key), 0)
		request.Limit = max(1, min(4*request.Limit, request.Limit*pageBytes/int64(answer.Size())))
	}
}

// Clear deletes every key under a prefix, and returns the revision that did so.
func (c *Client) Clear(ctx context.Context, prefix string) (revision int64, err error) {
	answer, err := c.kv().DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix)})
	if err != nil {
		return 0, err
	}
	return answer.Header.Revision, nil
}

// Compact frees the space of all that was deleted up to a revision.
func (c *Client) Compact(ctx context.Context, revision int64) error {
	if _, err := c.kv().Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true}); !hasCode(err, codes.OutOfRange) {
		return err
	}
	return nil // it is compacted already
}

// Put writes entries in transactions that fit etcd's default limits, and sets the ModRevision of each.
func (c *Client) Put(ctx context.Context, entries []*Entry) error {
	for len(entries) > 0 {
		count := fitInTransaction(entries)
		transaction := &pb.TxnRequest{}
		for _, entry := range entries[:count] {
			transaction.Success = append(transaction.Success,
				&pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: entry.Key, Value: entry.Value}}})
		}
		answer, err := c.kv().Txn(ctx, transaction)
		if err != nil {
			return err
		}
		for _, entry := range entries[:count] {
			entry.ModRevision = answer.Header.Revision
		}
		entries = entries[count:]
	}
	return nil
}

const maxTransactionKeys, maxTransactionBytes = 128, 1 << 20

// fitInTransaction is at least one.
func fitInTransaction(entries []*Entry) int {
	size := 0
	for i, entry := range entries {
		size += len(entry.Key) + len(entry.Value)
		if i > 0 && (i == maxTransactionKeys || size > maxTransactionBytes) {
			return i
		}
	}
	return len(entries)
}
