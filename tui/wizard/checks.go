package wizard

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/config"
)

var errEmpty = errors.New("a value is required")

// checkWith validates one answer by setting it in a default config.
func checkWith(set func(c *config.Config, typed string)) func(string) error {
	return func(typed string) error {
		if typed == "" {
			return errEmpty
		}
		c := config.Default()
		set(&c, typed)
		err := c.Validate()
		if err == nil {
			return nil
		}
		first, _, _ := strings.Cut(err.Error(), "\n")
		return errors.New(flagName.ReplaceAllString(first, ""))
	}
}

// flagName starts a validation error. It is removed, because the user typed an answer and not a flag.
var flagName = regexp.MustCompile(`^--[a-z-]+: `)

func checkVersion(typed string) error { return config.CheckVersion(config.Tag(typed)) }

func checkFile(path string) error {
	if path == "" {
		return errEmpty
	}
	if info, err := os.Stat(config.ExpandHome(path)); err != nil || info.IsDir() {
		return fmt.Errorf("there is no file %s", path)
	}
	return nil
}

func parseReplicas(typed string) (int32, error) {
	replicas, err := strconv.ParseInt(strings.TrimSpace(typed), 10, 32)
	if err != nil || replicas < 1 {
		return 0, errors.New("use a whole number, 1 or more")
	}
	return int32(replicas), nil
}

func checkName(typed string) error {
	if typed != "" && len(validation.IsDNS1123Label(typed)) > 0 {
		return errors.New("use up to 63 lower-case letters, digits and hyphens, with no hyphen at the start or end")
	}
	return checkGiven(typed)
}

func checkGiven(typed string) error {
	if typed == "" {
		return errEmpty
	}
	return nil
}

// optional also accepts no answer.
func optional(check func(string) error) func(string) error {
	return func(typed string) error {
		if typed == "" {
			return nil
		}
		return check(typed)
	}
}
