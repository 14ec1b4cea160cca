"""Formulas, from text to a typed graph.

    "numel(shapes.x) % 4 == 0"   parser   ->   syntax tree   checker   ->   Typed tree over graph Nodes

`graph` shares equal subexpressions and folds constants as nodes are made. `builtins` lists each
operation once, and `inference` gives the type of its result. `evaluate` is the plain interpreter.
"""
