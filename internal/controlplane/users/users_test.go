package users

import "testing"

func TestTokensStayValidOnlyWhenNamespacesAreAdded(t *testing.T) {
	user := func(role string, namespaces ...string) User {
		return User{Name: "ada", Role: role, Namespaces: namespaces}
	}
	for _, c := range []struct {
		earlier, now User
		kept         bool
	}{
		{user("edit"), user("edit"), true},
		{user("edit", "a"), user("edit", "a", "b"), true},
		{user("edit", "a", "b"), user("edit", "a"), false},
		{user("edit", "a"), user("edit"), false},
		{user("edit"), user("edit", "a"), false},
		{user("view"), user("edit"), false},
		{user("admin", "a"), user("admin"), false},
	} {
		if got := c.now.keepsTokensOf(userOf(c.earlier.clusterBinding(), "")); got != c.kept {
			t.Errorf("from %v to %v: kept is %t", c.earlier, c.now, got)
		}
	}
}
