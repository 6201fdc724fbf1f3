"""Runs a plan on a view, in kernels.

The evaluator takes a segment one *window* of rows at a time. `window` selects the rows that could match, `matching`
narrows them to those that do, and `scoring` scores them. A collector (best scores, sorted hits, all matches) drives
these steps, and may drop rows between them.
"""
