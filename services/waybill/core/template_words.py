"""The filters, tests and methods that a template may use."""

from collections.abc import Collection, Mapping

from waybill.contracts.errors import nearest

FILTERS = frozenset({
    "abs", "batch", "bool", "capitalize", "chain", "count", "d", "default", "dictsort", "first", "float", "format",
    "groupby", "indent", "int", "items", "join", "last", "length", "lines", "list", "lower", "map", "max", "min",
    "reject", "rejectattr", "replace", "reverse", "round", "select", "selectattr", "slice", "sort", "split", "string",
    "sum", "title", "tojson", "trim", "truncate", "unique", "upper", "urlencode", "wordwrap", "zip",
})  # fmt: skip
TESTS_WITH_ARGUMENT = frozenset({
    "divisibleby", "endingwith", "startingwith", "in", "eq", "equalto", "ne", "lt", "lessthan", "le", "gt",
    "greaterthan", "ge", "==", "!=", "<", "<=", ">", ">=",
})  # fmt: skip
TESTS = TESTS_WITH_ARGUMENT | {
    "boolean", "defined", "even", "false", "float", "integer", "iterable", "lower", "mapping", "none", "number", "odd",
    "sequence", "string", "true", "undefined", "upper",
}  # fmt: skip
# None of these changes its value.
METHODS = frozenset({
    "capitalize", "count", "endswith", "find", "get", "items", "keys", "lower", "lstrip", "replace", "rstrip", "split",
    "splitlines", "startswith", "strip", "title", "upper", "values",
})  # fmt: skip
LOOP_FIELDS = frozenset({"index", "index0", "revindex", "revindex0", "first", "last", "length"})

MAY_FIND_NOTHING = ("first", "last", "min", "max")

_ATTRIBUTE_FIRST = ("selectattr", "rejectattr", "groupby", "sum")
_NAMES_ANOTHER_AT = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_SUBJECT_GUARDS = {"int": "numeral", "float": "numeral", "wordwrap": "to_wrap"}
# The work of these is not bounded by fuel.
_REPEATS_ARGUMENTS = ("trim", "groupby", "wordwrap")
_NOT_MAPPED = ("batch", "zip", "wordwrap")
# Jinja takes these by position too, and minijinja does not.
_ONLY_BY_NAME = {
    "sort": ("reverse", "case_sensitive"),
    "truncate": ("length", "killwords", "end", "leeway"),
    "wordwrap": ("width", "break_long_words", "wrapstring"),
}


class BadSyntax(Exception):
    """The cause alone; the caller names the tag."""


def known(kind: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise BadSyntax(f"unknown {kind} {name!r}{nearest(name, choices)}")
    return name


def filter_code(name: str, subject: str, arguments: Mapping[str | int, str]) -> str:
    """Applies a filter, such that an attribute that some item lacks is an error unless the template allows for it."""
    other = arguments.get(_NAMES_ANOTHER_AT.get(name, -1), "")
    if other:
        other = other[1:-1] if other[0] in "'\"" else "(not in quotes)"
        known("filter", other, FILTERS) if name == "map" else known("test", other, TESTS)
    if name == "map" and other in _NOT_MAPPED:
        raise BadSyntax(f"map cannot apply {other}; write a loop")
    if name in _REPEATS_ARGUMENTS or (name == "map" and other in (*_REPEATS_ARGUMENTS, "split")):
        arguments = {key: f"w.short({code})" for key, code in arguments.items()}
    if name in ("batch", "slice") and len(arguments) > 1:
        raise BadSyntax(f"{name} takes only a count")  # a filling would be repeated without using fuel
    if attribute := arguments.get("attribute") or (name in _ATTRIBUTE_FIRST and arguments.get(0)):
        if name == "map" and arguments.keys() <= {"attribute", "default"}:
            return f"w.plucked({subject}, {attribute}, {arguments.get('default', 'w.absent')})"
        if other in ("defined", "undefined"):
            return f"w.having({subject}, {attribute}, {str((name == 'selectattr') == (other == 'defined')).lower()})"
        if "w.each_with" in attribute:  # it is written twice, so nesting would double the code each time
            raise BadSyntax("an attribute's name cannot come from another filter that takes an attribute")
        if "default" not in arguments:
            subject = f"w.each_with({subject}, {attribute})"
    if name in _SUBJECT_GUARDS:
        subject = f"w.{_SUBJECT_GUARDS[name]}({subject})"
    names = dict[str | int, str](enumerate(_ONLY_BY_NAME.get(name, ())))
    arguments = {names.get(key, key): code for key, code in arguments.items()}
    listed = ", ".join(code if isinstance(key, int) else f"{key}={code}" for key, code in arguments.items())
    code = f"{subject}|{'default' if name == 'd' else name}({listed})"
    return f'w.all_found({code}|map("d", w.absent))' if other in MAY_FIND_NOTHING else code
