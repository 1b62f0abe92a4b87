package recovery

import (
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
)

func held(t *testing.T, key, value string) (values []string) {
	t.Helper()
	page, err := Hold([]*etcdapi.Entry{{Key: []byte(key), Value: []byte(value)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range page {
		values = append(values, string(entry.Value))
	}
	return values
}

func TestHoldSuspendsEveryWork(t *testing.T) {
	const bound = `"metadata":{"labels":{"resourcebinding.karmada.io/permanent-id":"id"}}`
	const exact = `"workload":{"manifests":[{"n":9007199254740993}]}`
	condition := func(status string) string {
		return `"status":{"conditions":[{"type":"Applied","status":"` + status + `","lastTransitionTime":"2020-01-01T00:00:00Z","reason":"","message":""}]}`
	}
	for stored, want := range map[string]string{
		`{` + bound + `,"spec":{` + exact + `}}`:                    `{` + bound + `,"spec":{` + exact + `,"suspendDispatching":true},"status":{}}`,
		`{"metadata":{},"spec":{"suspendDispatching":false}}`:       `{"metadata":{"annotations":{"install.karmada.io/held":"true"}},"spec":{"suspendDispatching":true},"status":{}}`,
		`{"metadata":{},"spec":{"suspendDispatching":true}}`:        `{"metadata":{},"spec":{"suspendDispatching":true}}`,
		`{` + bound + `,"spec":{},` + condition("True") + `}`:       `{` + bound + `,"spec":{"suspendDispatching":true},"status":{"conditions":[]}}`,
		`{` + bound + `,"spec":{},` + condition("False") + `}`:      `{` + bound + `,"spec":{"suspendDispatching":true},` + condition("False") + `}`,
		`{"metadata":{"deletionTimestamp":"2020-01-01T00:00:00Z"}}`: ``,
	} {
		if got := strings.Join(held(t, worksKey+"a/b", stored), " "); got != want {
			t.Errorf("%s becomes\n%s, not\n%s", stored, got, want)
		}
	}
}

func TestHoldLocksAnAgentOutOnce(t *testing.T) {
	value := `{"kind":"RoleBinding","apiVersion":"rbac.authorization.k8s.io/v1","subjects":[{"kind":"User","name":"agent"}]}`
	if got := held(t, "rolebindings/shop/own", value)[0]; got != value {
		t.Errorf("a user's RoleBinding becomes %s", got)
	}
	for range 2 { // a backup may be taken during a hold
		if value = held(t, roleBindingsKey+"member1/work", value)[0]; !strings.Contains(value, `"name":"karmada-install:held:agent"`) {
			t.Errorf("got %s", value)
		}
	}
}

func TestABackupFromDuringAHoldGetsOneMarker(t *testing.T) {
	page, err := Hold([]*etcdapi.Entry{holdMarker(), {Key: []byte(backupfile.IdentityKey), Value: []byte("kube-system")}})
	if err != nil || len(page) != 2 {
		t.Errorf("got %d keys, %v", len(page), err)
	}
}
