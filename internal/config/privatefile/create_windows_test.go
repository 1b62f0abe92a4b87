package privatefile

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/windows"
)

func TestOnlyTheUserIsInTheACL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := Write(path, []byte("secret")); err != nil {
		t.Fatal(err)
	}
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		t.Fatal(err)
	}
	acl, _, err := descriptor.DACL()
	if err != nil {
		t.Fatal(err)
	}
	if control, _, err := descriptor.Control(); err != nil || control&windows.SE_DACL_PROTECTED == 0 || acl.AceCount != 1 {
		t.Errorf("the file has %s, %v", descriptor, err)
	}
}
