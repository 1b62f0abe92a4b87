package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A setting is named by its key under spec, and by its flag if it has one. item selects an entry of a list or a map.
type setting struct{ key, flag, item string }

func named(key, flag string) setting { return setting{key: key, flag: flag} }

func (s setting) index(i int) setting { return setting{s.key, s.flag, fmt.Sprintf("[%d]", i)} }

func (s setting) entry(name string) setting { return setting{s.key, s.flag, "." + name} }

type problem struct {
	setting
	text string
}

type problems []problem

// locate reports each problem by the file's line and key if the value came from there, and else by its flag.
// overridden lists what the flags changed. file may be nil.
func (p problems) locate(file *File, flags Flags, overridden []Change) error {
	var errs []error
	for _, found := range p {
		name := cmp.Or(found.flag, found.key)
		if at, inFile := file.position(found.setting); inFile && !flags.Changed(strings.TrimPrefix(found.flag, "--")) &&
			!slices.ContainsFunc(overridden, func(c Change) bool { return c.Path == found.key }) {
			name = fmt.Sprintf("%s:%d: %s", file.path, at.line, at.key)
		}
		errs = append(errs, fmt.Errorf("%s: %s", name, found.text))
	}
	return errors.Join(errs...)
}

func (p *problems) addf(s setting, format string, args ...any) {
	*p = append(*p, problem{s, fmt.Sprintf(format, args...)})
}

func (p *problems) check(s setting, err error) {
	if err != nil {
		p.addf(s, "%v", err)
	}
}

func (p *problems) rules(s setting, value string, validate func(string) []string) {
	if reasons := validate(value); len(reasons) > 0 {
		reason, _, _ := strings.Cut(reasons[0], " (e.g.")
		p.addf(s, "%q is not valid: %s", value, reason)
	}
}

// dnsName accepts an empty value, which leaves the default.
func (p *problems) dnsName(s setting, name string) {
	if name != "" {
		p.rules(s, name, validation.IsDNS1123Subdomain)
	}
}

// image accepts an empty value too.
func (p *problems) image(s setting, image string) {
	if _, err := reference.ParseNormalizedNamed(image); err != nil && image != "" {
		p.addf(s, "%q is not an image reference: %v", image, err)
	}
}

func (p *problems) between(s setting, value, least, most int32) {
	if value < least || value > most {
		p.addf(s, "%d is not between %d and %d", value, least, most)
	}
}

func (p *problems) labels(s setting, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		p.rules(s.entry(key), key, validation.IsQualifiedName)
		p.rules(s.entry(key), labels[key], validation.IsValidLabelValue)
	}
}

// needs reports a setting that is given without another that it depends on.
func (p *problems) needs(s setting, given bool, other setting, otherGiven bool) {
	if given && !otherGiven {
		p.addf(s, "it needs %s too (spec.%s in a config file)", other.flag, other.key)
	}
}

// choose matches a value in any letter case, and corrects its spelling.
func choose[T ~string](p *problems, s setting, value *T, choices ...T) {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(string(*value)), string(choice)) {
			*value = choice
			return
		}
	}
	p.addf(s, "%q is not one of %s", *value, strings.Join(convert[string](choices), ", "))
}
