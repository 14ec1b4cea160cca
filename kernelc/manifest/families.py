"""The format's families: one variant for each case and template."""

from collections.abc import Iterator
from itertools import product

from .fields import Reader
from .located import Located
from .placeholders import Budget, Substitution, refuse

Case = dict[str, Located]


def expand_families(members: list[Located], reader: Reader, budget: Budget) -> Iterator[Located]:
    for member in members:
        if not (isinstance(member.value, dict) and member.value.keys() & {"cases", "axes", "exclude"}):
            yield member
            continue
        family = reader.fields(member, "a family", "variants", "cases axes exclude description")
        templates = reader.items(family.get("variants"))
        for case in _grid(family, reader, budget) if "axes" in family else _listed(member, reader):
            for template in templates:
                yield Substitution(case, budget, partial=False).apply(template)


def _listed(family: Located, reader: Reader) -> Iterator[Case]:
    if "exclude" in family.value:
        refuse("`exclude` needs `axes`", family.value["exclude"].name_span)
    for case in reader.items(family.value["cases"]):
        if case.value == {}:
            reader.invalid(case, "a case must give at least one value")
        yield reader.entries(case)


def _grid(family: dict[str, Located], reader: Reader, budget: Budget) -> Iterator[Case]:
    axes = {name: _axis(axis, reader) for name, axis in reader.entries(family["axes"]).items()}
    if len(axes) != 2:
        refuse("a family takes exactly two axes", family["axes"].span)
    first, second = ({name for values in axis.values() for name in values} for axis in axes.values())
    for name in sorted((first & second) | ((first | second) & axes.keys())):
        refuse(f"`{name}` names a value in both axes, or both a value and an axis", family["axes"].span)

    def cell(node: Located) -> tuple[str, ...]:
        keys = reader.entries(node)
        if not keys.keys() >= axes.keys():
            refuse(f"a cell must give {' and '.join(f'`{name}`' for name in axes)}", node.span)
        return tuple(reader.choice(keys[name], axis) for name, axis in axes.items())

    excluded = {cell(node) for node in reader.items(family.get("exclude"), allow_empty=True)}
    overrides = {cell(node): node.value for node in reader.items(family.get("cases"), allow_empty=True)}
    for (row, across), (column, down) in product(*(axis.items() for axis in axes.values())):
        budget.spend(family["axes"].span)
        if (row, column) not in excluded:
            extra = overrides.get((row, column), {})
            yield across | down | {name: value for name, value in extra.items() if name not in axes}


def _axis(node: Located, reader: Reader) -> dict[str, Case]:
    points = []
    for point in reader.items(node):
        values = dict(reader.entries(point))
        if "$key" not in values:
            refuse("each entry of an axis needs a `$key`", point.span)
        points.append((reader.identifier(values.pop("$key")), point.with_value(values)))
    reader.unique(points, "an entry with the key")
    return {key: point.value for key, point in points}
