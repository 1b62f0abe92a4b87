package crds

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func TestStalledDownloadSaysSoAndEnds(t *testing.T) {
	for name, sent := range map[string]string{"before its reply": "", "in its body": "start"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if sent != "" {
					_, _ = w.Write([]byte(sent))
					_ = http.NewResponseController(w).Flush()
				}
				<-r.Context().Done()
			}))
			defer server.Close()
			const cause = "has sent nothing"
			warnings := 0
			_, err := download(t.Context(), server.URL, 50*time.Millisecond, func(body event.Body) {
				if strings.Contains(body.(event.Notice).Text, cause) {
					warnings++
				}
			})
			if err == nil || !strings.Contains(err.Error(), cause) || warnings != attempts-1 {
				t.Errorf("got %v after %d warnings", err, warnings)
			}
		})
	}
}
