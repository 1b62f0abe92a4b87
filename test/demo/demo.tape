# One run gives both recordings: vhs makes the GIF of the terminal in which asciinema records.
Output assets/demo.gif

Set Shell bash
Set FontFamily "JetBrains Mono, DejaVu Sans Mono, monospace"
Set FontSize 15
Set LineHeight 1.0
Set LetterSpacing 0
Set Width 980
Set Height 680
Set Padding 16
Set Framerate 10
Set CursorBlink false
Set WaitTimeout 2m

Hide
Type "clear; asciinema rec --quiet --overwrite --title karmada-install --command 'karmada-install demo --speed 2' assets/demo.cast"
Enter
Wait+Screen /RECORDING/
Show
Wait+Screen /play a join/
Sleep 4s
Enter
Wait+Screen /play a migration/
Sleep 3s
Enter
Wait+Screen /play a move/
Sleep 3s
Enter
Wait+Screen /finish/
Sleep 5s
Hide
Enter
Sleep 3s
