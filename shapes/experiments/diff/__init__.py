"""Where two implementations part, found by running them.

1. Each runs once, and becomes a `tape`: a graph of pure steps that can be run again in part, in
   float64, or with a value replaced.
2. From below, by value (`numbers`, `survey`): a step whose numbers the reference has too vouches
   for every step that led to it. Names, spelling and layout do not matter.
3. From above, by intervention (`stand_ins`, `grafting`, `bracketing`): put one of the reference's
   tensors in place of mine and run on. If its numbers come back, the steps after that are right.
4. The suspects are the steps in between (`suspects`, `citing`), and the last tensor that had to be
   replaced shows how the two differ (`reporting`, `describing`).

`locating.locate` does all this for a known difference. `judging` first decides whether there is
one that rounding, weights or randomness do not explain, and `fixing` then tries edits.
`widening` and `tables` deal with the rounding that more exact floats on a tape do not undo.
"""
