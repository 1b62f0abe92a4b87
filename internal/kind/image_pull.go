package kind

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// stallAfter is how long a download may be silent before that is reported.
const stallAfter = 30 * time.Second

// Pull has the engine download the node image, so that its mirrors and proxies apply.
func (e Engine) Pull(ctx context.Context, image NodeImage, report func(string)) error {
	ref := kube.FullImageName(image.Ref)
	report("downloading " + image.Ref)
	e.pullWithProgress(ctx, ref, report)
	// The command has the user's credentials, and every engine has it. It prints no byte counts into a pipe.
	if e.imageID(ctx, image.Ref) == "" {
		report("downloading " + image.Ref + " with " + string(e) + " pull")
		if _, err := e.output(ctx, "pull", "--quiet", ref); err != nil {
			return fault.New("cannot download the node image %s: %v", image.Ref, err).Hintf("Check --kind-image, and that %s reaches its registry.", e)
		}
	}
	return e.checkImage(ctx, &image)
}

// pullWithProgress uses Docker's HTTP API, which Podman serves too. Any failure is left for the command to report.
func (e Engine) pullWithProgress(ctx context.Context, ref string, report func(string)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tunnel := e.Command(ctx, "system", "dial-stdio")
	input, _ := tunnel.StdinPipe()
	output, _ := tunnel.StdoutPipe()
	if tunnel.Start() != nil {
		return
	}
	defer func() {
		cancel()
		_ = tunnel.Wait()
	}()
	request := &http.Request{Method: http.MethodPost, Host: string(e), URL: &url.URL{Path: "/images/create", RawQuery: url.Values{"fromImage": {ref}}.Encode()}}
	if request.Write(input) != nil {
		return
	}
	response, err := http.ReadResponse(bufio.NewReader(output), request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	stall := time.AfterFunc(stallAfter, func() { report(fmt.Sprintf("%s has reported no progress on %s for %s", e, ref, stallAfter)) })
	defer stall.Stop()
	var layers pullProgress
	var reported time.Time
	for decoder := json.NewDecoder(response.Body); ; {
		var message pullMessage
		if decoder.Decode(&message) != nil {
			return
		}
		stall.Reset(stallAfter)
		if text := layers.add(message); text != "" && time.Since(reported) >= time.Second {
			reported = time.Now()
			report(text)
		}
	}
}

type pullMessage struct {
	ID, Status     string
	ProgressDetail struct{ Current, Total uint64 }
}

// pullProgress adds up the layers of one pull.
type pullProgress struct{ have, size map[string]uint64 }

// add returns the state of the whole pull, or "" if the message says nothing of it.
func (p *pullProgress) add(message pullMessage) string {
	if p.have == nil {
		p.have, p.size = map[string]uint64{}, map[string]uint64{}
	}
	switch message.Status {
	case "Downloading":
		p.have[message.ID], p.size[message.ID] = message.ProgressDetail.Current, message.ProgressDetail.Total
	case "Download complete", "Extracting":
		p.have[message.ID] = p.size[message.ID]
	default:
		return ""
	}
	var have, size uint64
	for id := range p.size {
		have, size = have+p.have[id], size+p.size[id]
	}
	switch unpacked := message.ProgressDetail; {
	case have < size:
		return fmt.Sprintf("downloaded %s of %s", humanize.IBytes(have), humanize.IBytes(size))
	case unpacked.Total > 0:
		return fmt.Sprintf("unpacked %s of a layer of %s", humanize.IBytes(unpacked.Current), humanize.IBytes(unpacked.Total))
	default:
		return "unpacking"
	}
}
