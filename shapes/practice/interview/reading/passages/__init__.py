"""Attention as other code bases write it, one passage a file.

A passage is a docstring, a function called `attention`, and last of all `KATA`, the kata for
somebody who leaves it blank. Each one-line assignment to a single name becomes a question. The
answers come from the tracer, on inputs built from the annotations; the names must be among
`marking.SIZES`.
"""
