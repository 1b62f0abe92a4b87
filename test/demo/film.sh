#!/usr/bin/env bash
# Records the demo command into assets/demo.cast and assets/demo.gif.
# Run from the repository's root, after make build.
set -euo pipefail

for tool in vhs ttyd ffmpeg chromium asciinema gifsicle; do
	command -v "$tool" >/dev/null || { echo "Recording the demo needs $tool; see docs/testing.md." >&2; exit 1; }
done
if [ "$(id -u)" = 0 ]; then
	export VHS_NO_SANDBOX=true # Chromium does not start as root otherwise
fi

env -u CI -u NO_COLOR PATH="$PWD/bin:$PATH" LC_ALL=C.UTF-8 vhs --quiet test/demo/demo.tape

# vhs leaves out the frames that it had no time to take, which speeds the GIF up. The cast has the true length.
seconds=$(tail -n 1 assets/demo.cast | sed -E 's/^\[([0-9.]+).*/\1/')
mapfile -t timing < <(gifsicle --info assets/demo.gif | awk -v seconds="$seconds" '
	/delay/ { total += delay[frames++] = $NF + 0 }
	END { for (i = 0; i < frames; i++) printf "--delay=%d\n#%d\n", 100 * delay[i] * seconds / total, i }')
gifsicle --optimize=3 --colors 64 assets/demo.gif "${timing[@]}" --output assets/demo.gif
