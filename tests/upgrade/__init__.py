"""What a release stored opens, whole, in every later one, and a program that follows its docs keeps working.

`releases` gets each release, `ended` and `live` store things with it, `upgrade` does what an operator does, and the
tests check what came of it. A new release is a line in `releases`. A new stored thing is a function in `ended` or
`live`, which every release must be able to run.
"""
