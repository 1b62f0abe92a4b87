package state

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func stored(format, record string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{formatKey: format, recordKey: record}}
}

// Users have this format in their clusters. The file never changes; a new format gets a new one.
func TestFormat1OpensWhole(t *testing.T) {
	record, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	s, err := decode(stored("1", string(record)))
	if err != nil {
		t.Fatal(err)
	}
	rewritten, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	wantWithin(t, "state", record, rewritten)
}

// wantWithin fails for each value of the old JSON that the new one lacks.
func wantWithin(t *testing.T, path string, old, current json.RawMessage) {
	t.Helper()
	var oldBlock, currentBlock map[string]json.RawMessage
	if json.Unmarshal(old, &oldBlock) == nil && json.Unmarshal(current, &currentBlock) == nil {
		for key, value := range oldBlock {
			wantWithin(t, path+"."+key, value, currentBlock[key])
		}
		return
	}
	if strings.Join(strings.Fields(string(old)), "") != string(current) {
		t.Errorf("%s was %s and is now %s", path, old, current)
	}
}

func TestUnreadableStateIsRefused(t *testing.T) {
	for want, record := range map[string]*corev1.ConfigMap{
		"has format 3":    stored("3", `{"anything": "goes"}`),
		"unexpected end":  stored("1", `{"status":`),
		"invalid syntax":  stored("", "{}"),
		"could not parse": stored("1", `{"config": {"karmadaVersion": "soon"}}`),
		"quantities must": stored("1", `{"config": {"etcd": {"local": {"pvcSize": "big"}}}}`),
	} {
		_, err := decode(record)
		if err == nil || !strings.Contains(err.Error(), want) || fault.From(err).Kind != fault.Refused {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}
