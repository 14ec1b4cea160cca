"""How much a package may ask of the compiler. Each limit is far above real use."""

MAX_FILE_BYTES = 4 * 2**20
MAX_JSON_DEPTH = 64
MAX_JSON_VALUES = 500_000
"""Keys and values in one file. A long list of plain numbers, as test data has, counts as one."""
MAX_JSON_COMMAS = 2_000_000
MAX_EXPANDED_VALUES = 500_000
"""JSON values in a manifest once `extends`, `$for` and families are expanded."""
MAX_EXPANDED_CHARACTERS = 8 * 2**20
MAX_EXTENDS_DEPTH = 16
MAX_FORMULA_CHARACTERS = 32_768
MAX_FORMULA_DEPTH = 80
MAX_DERIVE_DEPTH = 300
"""Nesting of a formula with its derives written out."""
MAX_FORMULA_PARTS = 200_000
"""Names, constants and operations in all of an op's formulas, once families are expanded."""
MAX_FORMULA_WORK = 1_000_000
"""Items of long lists (or 16 characters of long strings) handled in compiling an op, or in one `explain`."""
MAX_PASSES_DECLARED = 2_000
MAX_REPEAT_DEPTH = 8
MAX_SPECIALIZATIONS = 20_000
"""Modules enumerated for one op."""
MAX_OP_TEMPLATE_WORK = 50_000_000
MAX_OP_SHADER_CHARACTERS = 128 * 2**20
"""Both for all of an op's modules together."""
MAX_ERRORS = 200

MAX_TEMPLATE_CHARACTERS = 2 * 2**20
"""A template with its includes pasted in."""
MAX_TEMPLATE_INCLUDES = 1_000
MAX_TEMPLATE_TOKENS = 200_000
MAX_TEMPLATE_MACROS = 1_000
MAX_TEMPLATE_NESTING = 48
"""Statements and brackets inside each other, and likewise includes and macro calls."""
MAX_TEMPLATE_WORK = 5_000_000
"""Steps in one render. A step is a token of a loop or macro body, a list item, or 8 characters."""
MAX_SHADER_CHARACTERS = 4 * 2**20
"""Also bounds every string that a template builds."""
