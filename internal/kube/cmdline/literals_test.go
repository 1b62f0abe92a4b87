package cmdline

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var spelledCommand = regexp.MustCompile(`\bkubectl (-|get|describe|logs|create|api-)|karmada-install (-|install|uninstall|upgrade|status|join|unjoin|promote|demote|certs|images)`)

// A command in a string would lack the flags that pick the user's cluster.
func TestNoMessageSpellsOutACommand(t *testing.T) {
	files, read := token.NewFileSet(), 0
	for _, root := range []string{"../../../internal", "../../../steps", "../../../imagepull"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				return err
			}
			read++
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.KeyValueExpr:
					key, _ := node.Key.(*ast.Ident)
					return key == nil || key.Name != "Example" // of --help
				case *ast.BasicLit:
					if found := spelledCommand.FindString(node.Value); found != "" && node.Value != `"karmada-install status"` { // the title of status --watch
						t.Errorf("%s: build %q with cmdline.Target", files.Position(node.Pos()), found)
					}
				}
				return true
			})
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if read < 100 {
		t.Errorf("only %d files were read", read)
	}
}
