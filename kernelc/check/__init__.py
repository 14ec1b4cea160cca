"""`kernelc check`: the faults that loading a manifest does not show, found without test cases.

op            checks one manifest; `subject` is what its rules share
reachability  variants and dtypes that no request gets, and guards that always raise
plans         formulas that fail once a variant is chosen
certainty     whether the request behind a fault is one that a caller would make
writes        vector bindings that leave the end of a tensor out
grids         shaders that read the grid otherwise than it is dispatched
shaders       renders and validates the modules
unused        derives, bindings and tunables that nothing reads
coverage      how much of each op the search reached
silencing     `$comment`s that allow a warning
formats       GitHub annotations and SARIF
"""
