package theme

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
)

// Size is in cells.
type Size struct{ Width, Height int }

// Width counts the cells of a line.
func Width(line string) int { return ansi.StringWidth(line) }

// Cut shortens a line that is wider than width.
func Cut(line string, width int) string { return ansi.Truncate(line, max(width, 0), "…") }

// CutMiddle shortens a name whose two ends tell it from others, such as an ARN or a node's name.
func CutMiddle(name string, width int) string {
	over := Width(name) - width
	if over <= 0 || width < 8 {
		return Cut(name, width)
	}
	head := width / 3
	return Cut(ansi.Truncate(name, head, "")+ansi.TruncateLeft(name, head+over+1, "…"), width)
}

// Left makes a line exactly width wide.
func Left(line string, width int) string {
	line = Cut(line, width)
	return line + spaces(width-Width(line))
}

// Right is Left, with the padding in front.
func Right(line string, width int) string {
	line = Cut(line, width)
	return spaces(width-Width(line)) + line
}

// Spread puts one text at each end of a line. The left one gives way.
func Spread(left, right string, width int) string {
	if right == "" {
		return Cut(left, width)
	}
	return Left(left, width-Width(right)-2) + "  " + right
}

// spaces is blank for a count below one.
func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

// Widest measures the widest of some items.
func Widest[T any](items []T, text func(T) string) int {
	widest := 0
	for _, item := range items {
		widest = max(widest, Width(text(item)))
	}
	return widest
}

// Hang wraps text beside a label. It breaks at spaces, and inside a word only if that cannot fit.
func Hang(label string, style lipgloss.Style, text string, width int) []string {
	indent := Width(label)
	var lines []string
	for paragraph := range strings.SplitSeq(strings.TrimRight(strings.ReplaceAll(text, "\t", "    "), "\n"), "\n") {
		for _, line := range wrap(paragraph, max(width-indent, 8)) {
			lines = append(lines, label+style.Render(line))
			label = spaces(indent)
		}
	}
	return lines
}

// wrap takes unstyled text. Unlike ansi.Wrap it leaves hyphens alone, which flags and Kubernetes names are full of,
// and breaks a long path after a slash.
func wrap(paragraph string, width int) []string {
	var lines []string
	line := ""
	for _, word := range strings.SplitAfter(paragraph, " ") {
		if line != "" && Width(line+strings.TrimRight(word, " ")) > width {
			lines, line = append(lines, strings.TrimRight(line, " ")), ""
		}
		for line += word; Width(strings.TrimRight(line, " ")) > width; {
			head := ansi.Truncate(line, width, "")
			if slash := strings.LastIndex(head, "/"); slash > 0 {
				head = head[:slash+1]
			}
			lines, line = append(lines, head), line[len(head):]
		}
	}
	return append(lines, line)
}

// Window shows height of the lines, with the one at focus in view, and says how many it hides.
func Window(lines []string, focus, height int) []string {
	if height < 3 && len(lines) > height {
		top := min(max(focus, 0), len(lines)-max(height, 0))
		return lines[top : top+max(height, 0)]
	}
	scroll := Scroll(focus - height/2)
	return scroll.Show(lines, height)
}

// Scroll is the number of lines above the window.
type Scroll int

// Show is the part of lines in view. It brings the position back within range.
func (s *Scroll) Show(lines []string, height int) []string {
	height = max(height, 1)
	top := max(min(int(*s), len(lines)-height), 0)
	*s = Scroll(top)
	shown := slices.Clone(lines[top:min(top+height, len(lines))])
	if top > 0 {
		shown[0] = Muted.Render(fmt.Sprintf("  ↑ %d more", top+1))
	}
	if below := len(lines) - top - height; below > 0 {
		shown[height-1] = Muted.Render(fmt.Sprintf("  ↓ %d more", below+1))
	}
	return shown
}

// Stride is how many rows a key moves a cursor or a Scroll, and zero for any other key.
func Stride(key string) int {
	const page, far = 10, 1 << 20
	return map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -far, "end": far}[key]
}

// Clamp keeps an index within a list of count items.
func Clamp(index, count int) int { return max(min(index, count-1), 0) }

// Clip keeps the first lines, and marks the last of them if there were more.
func Clip(lines []string, size Size) []string {
	if len(lines) <= size.Height {
		return lines
	}
	if size.Height <= 0 {
		return nil
	}
	kept := slices.Clone(lines[:size.Height])
	kept[size.Height-1] = Cut(kept[size.Height-1]+"…", size.Width)
	return kept
}

// TrimRight drops the padding of a styled line.
func TrimRight(line string) string {
	return ansi.Truncate(line, Width(strings.TrimRight(ansi.Strip(line), " ")), "")
}

// Paragraphs puts a blank line between the blocks that have any lines.
func Paragraphs(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(block) > 0 && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}
