"""Answers that are classes, written with any names and in any arrangement.

A kata lists the roles that parameters must play (`layers`). One recorded call shows how the
answer's parameters meet its input (`uses`), and so which can play which role (`casting`); results
settle the rest (`fitting`). With the kata's weights put in those places (`loading`), the class is a
function like any other answer (`answer`). What only a class can get wrong is in `flaws`.
"""
