"""Every diagnostic code. The values are stable: users filter and silence by them."""

from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Code(StrEnum):
    # Files
    UNREADABLE_FILE = "unreadable-file"
    INVALID_JSON = "invalid-json"
    DUPLICATE_KEY = "duplicate-key"
    LIMIT_EXCEEDED = "limit-exceeded"
    OUTSIDE_ROOT = "outside-root"
    DIGEST_MISMATCH = "digest-mismatch"

    # Manifests
    OLD_MANIFEST_SPEC = "old-manifest-spec"
    UNKNOWN_KEY = "unknown-key"
    MISSING_KEY = "missing-key"
    INVALID_VALUE = "invalid-value"
    DUPLICATE_NAME = "duplicate-name"
    RESERVED_NAME = "reserved-name"
    INVALID_EXPANSION = "invalid-expansion"
    INVALID_BINDING = "invalid-binding"

    # Formulas
    FORMULA_SYNTAX = "formula-syntax"
    UNKNOWN_NAME = "unknown-name"
    WRONG_ARITY = "wrong-arity"
    OPERAND_TYPE = "operand-type"
    GUARD_NOT_BOOLEAN = "guard-not-boolean"
    IMPOSSIBLE_COMPARISON = "impossible-comparison"
    UNSUPPORTED_FORMULA = "unsupported-formula"

    # Templates
    TEMPLATE_NOT_FOUND = "template-not-found"
    INCLUDE_CYCLE = "include-cycle"
    TEMPLATE_SYNTAX = "template-syntax"
    TEMPLATE_UNDEFINED = "template-undefined"
    TEMPLATE_FAILED = "template-failed"

    # Shaders
    INVALID_SHADER = "invalid-shader"
    VALIDATOR_CRASH = "validator-crash"
    MISSING_FEATURE = "missing-feature"
    MISSING_DIRECTIVE = "missing-directive"
    WORKGROUP_SIZE = "workgroup-size"
    WORKGROUP_MEMORY = "workgroup-memory"
    TOO_MANY_BINDINGS = "too-many-bindings"
    ZERO_DIVISOR = "zero-divisor"
    FLOAT_OUT_OF_RANGE = "float-out-of-range"
    OPAQUE_INT64 = "opaque-int64"

    # Builds
    TOO_MANY_SPECIALIZATIONS = "too-many-specializations"
    MODULE_LEFT_OUT = "module-left-out"
    REQUEST_REFUSED = "request-refused"

    # Check
    UNREACHABLE_VARIANT = "unreachable-variant"
    SHADOWED_VARIANT = "shadowed-variant"
    UNREACHABLE_DTYPE = "unreachable-dtype"
    ALWAYS_RAISES = "always-raises"
    UNUSED_DERIVE = "unused-derive"
    UNUSED_BINDING = "unused-binding"
    UNUSED_TUNABLE = "unused-tunable"
    INVALID_UNIFORM = "invalid-uniform"
    INVALID_DISPATCH = "invalid-dispatch"
    INVALID_LENGTH = "invalid-length"
    PLAN_FAILS = "plan-fails"
    PARTIAL_WRITE = "partial-write"
    FOLD_MISMATCH = "fold-mismatch"
    WORKGROUP_SIZE_MISMATCH = "workgroup-size-mismatch"
