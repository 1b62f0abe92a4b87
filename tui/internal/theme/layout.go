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

// Truncate shortens a line that is wider than width.
func Truncate(line string, width int) string { return ansi.Truncate(line, max(width, 0), "…") }

// TruncateMiddle shortens a name whose start and end both matter, such as an ARN or a node's name.
func TruncateMiddle(name string, width int) string {
	over := lipgloss.Width(name) - width
	if over <= 0 || width < 8 {
		return Truncate(name, width)
	}
	head := width / 3
	return Truncate(ansi.Truncate(name, head, "")+ansi.TruncateLeft(name, head+over+1, "…"), width)
}

// Left makes a line exactly width wide.
func Left(line string, width int) string {
	return renderer.PlaceHorizontal(width, lipgloss.Left, Truncate(line, width))
}

// Right is Left, with the padding in front.
func Right(line string, width int) string {
	return renderer.PlaceHorizontal(width, lipgloss.Right, Truncate(line, width))
}

// LeftAndRight puts one text at each end of a line. The left one is truncated if needed.
func LeftAndRight(left, right string, width int) string {
	if right == "" {
		return Truncate(left, width)
	}
	return Left(left, width-lipgloss.Width(right)-2) + "  " + right
}

// spaces is blank for a count below one.
func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

// Widest returns the width of the widest item.
func Widest[T any](items []T, text func(T) string) int {
	widest := 0
	for _, item := range items {
		widest = max(widest, lipgloss.Width(text(item)))
	}
	return widest
}

// Wrap wraps text and indents it by the width of a label. It breaks at spaces, and inside a word only if that cannot fit.
func Wrap(label string, style lipgloss.Style, text string, width int) []string {
	indent := lipgloss.Width(label)
	var lines []string
	for paragraph := range strings.SplitSeq(strings.TrimRight(strings.ReplaceAll(text, "\t", "    "), "\n"), "\n") {
		for _, line := range wrapWords(paragraph, max(width-indent, 8)) {
			lines = append(lines, label+style.Render(line))
			label = spaces(indent)
		}
	}
	return lines
}

// wrapWords takes unstyled text. Unlike ansi.Wrap, it does not break at hyphens, which are common in flags and Kubernetes names.
// It breaks a long path after a slash.
func wrapWords(paragraph string, width int) []string {
	var lines []string
	line := ""
	for _, word := range strings.SplitAfter(paragraph, " ") {
		if line != "" && lipgloss.Width(line+strings.TrimRight(word, " ")) > width {
			lines, line = append(lines, strings.TrimRight(line, " ")), ""
		}
		for line += word; lipgloss.Width(strings.TrimRight(line, " ")) > width; {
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

// RowsForKey is how many rows a key moves a cursor or a Scroll, and zero for any other key.
func RowsForKey(key string) int {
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
	kept[size.Height-1] = Truncate(kept[size.Height-1]+"…", size.Width)
	return kept
}

// TrimRight drops the padding of a styled line.
func TrimRight(line string) string {
	return ansi.Truncate(line, lipgloss.Width(strings.TrimRight(ansi.Strip(line), " ")), "")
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
