package cri

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
)

// Tunnel joins two streams to a runtime's socket, until either side closes or ctx ends.
// It is a program on the node, such as nc, run through some exec.
type Tunnel func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error

// Socket is the tunnel to a socket on this machine.
func Socket(path string) Tunnel {
	return func(ctx context.Context, stdin io.Reader, stdout, _ io.Writer) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(path, "unix://"))
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		go func() {
			_, _ = io.Copy(conn, stdin)
			_ = conn.Close()
		}()
		_, err = io.Copy(stdout, conn)
		return err
	}
}

// dialer lets gRPC connect, and reconnect, through a tunnel.
type dialer struct {
	tunnel Tunnel
	// lifetime outlasts an interrupt, so that leases can still be removed.
	lifetime context.Context
	running  sync.WaitGroup

	mu sync.Mutex
	// broke is why the last tunnel ended. gRPC itself would report only a bad preface.
	broke error
}

func (d *dialer) dial(context.Context, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	d.running.Go(func() {
		defer theirs.Close()
		defer context.AfterFunc(d.lifetime, func() { _ = theirs.Close() })()
		var stderr lockedBuffer
		err := cmp.Or(d.tunnel(d.lifetime, theirs, theirs, &stderr), errors.New("the connection closed"))
		if said := stderr.text(); said != "" {
			err = fmt.Errorf("%s (%w)", said, err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.broke = err
	})
	return ours, nil
}

func (d *dialer) lastError() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.broke
}

// lockedBuffer keeps the start of a stream that may still be written after its exec has returned.
type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	const limit = 1024
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer.Write(p[:min(len(p), limit-b.buffer.Len())])
	return len(p), nil
}

func (b *lockedBuffer) text() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.TrimSpace(b.buffer.String())
}
