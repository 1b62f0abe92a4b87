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
	// lifetime continues after an interrupt, so that leases can still be removed.
	lifetime context.Context
	running  sync.WaitGroup

	mu sync.Mutex
	// lastErr is why the last tunnel ended. gRPC itself would report only a bad preface.
	lastErr error
}

func (d *dialer) dial(context.Context, string) (net.Conn, error) {
	local, remote := net.Pipe()
	d.running.Go(func() {
		defer remote.Close()
		defer context.AfterFunc(d.lifetime, func() { _ = remote.Close() })()
		var stderr lockedBuffer
		err := cmp.Or(d.tunnel(d.lifetime, remote, remote, &stderr), errors.New("the connection closed"))
		if output := stderr.text(); output != "" {
			err = fmt.Errorf("%s (%w)", output, err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.lastErr = err
	})
	return local, nil
}

func (d *dialer) lastError() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastErr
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
