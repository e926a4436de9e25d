"""The functions and methods of std and vstd.

A table key is `name name ...: type type ...`: synonyms, then the types of the parameters that follow the receiver.
"""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cmp_to_key, reduce
from itertools import chain, combinations

from verulaw.interpreter.errors import Undefined, Unsupported
from verulaw.interpreter.integers import (
    compute_euclidean_quotient,
    compute_euclidean_remainder,
    compute_power,
    compute_product,
)
from verulaw.interpreter.values import (
    OPTION_NONE,
    UNBOUNDED_END,
    UNIT,
    Data,
    FunctionValue,
    Map,
    Multiset,
    Set,
    Value,
    check_defined,
    check_length,
    check_type,
    list_elements,
    make_some,
    make_tuple,
    make_variant,
)

Table = dict[str, Callable[..., Value]]
Items = tuple[Value, ...]
_TYPES: dict[str, type] = {"any": object, "int": int, "seq": tuple, "set": Set, "map": Map, "fn": FunctionValue}


def add_type_checks(function: Callable[..., Value], types: Sequence[type]) -> Callable[..., Value]:
    def call_checked(*arguments: Value) -> Value:
        if len(arguments) != len(types) or not all(map(isinstance, arguments, types)):
            raise Unsupported("arguments that do not match the signature")
        return function(*arguments)

    return call_checked


def _build_table(entries: Table, receiver: tuple[type, ...] = (object,)) -> Table:
    table = {}
    for key, function in entries.items():
        names, _, signature = key.partition(": ")
        types = (*receiver, *(_TYPES[name] for name in signature.split()))
        table.update(dict.fromkeys(names.split(), add_type_checks(function, types)))
    return table


def get_element(items: Value, index: Value) -> Value:
    """Evaluate `items[index]`, where `index` may be a range."""
    if isinstance(items, Map):
        return items.get(index, 0) if type(items) is Multiset else check_defined(index in items, items.get(index))
    check_type(items, tuple)
    if type(index) is range:
        return _get_subrange(items, index.start, len(items) if index.stop == UNBOUNDED_END else index.stop)
    check_defined(0 <= check_type(index, int) < len(items))
    return items[index]


def _get_optional(items: Value, key: Value) -> Data:
    try:
        return make_some(get_element(items, key))
    except Undefined:
        return OPTION_NONE


def _get_subrange(items: Items, start: int, end: int) -> Items:
    check_defined(0 <= start <= end <= len(items))
    return items[start:end]


def replace_element(items: Value, index: Value, value: Value) -> Value:
    if type(items) is Map:
        return Map({**items, index: value})
    get_element(check_type(items, tuple), check_type(index, int))
    elements = list(items)
    elements[index] = value
    return tuple(elements)


def _insert_element(items: Items, index: int, value: Value) -> Items:
    return (*_get_subrange(items, 0, index), value, *items[index:])


def _remove_element(items: Items, index: int) -> Items:
    return _get_subrange(items, 0, index) + _get_subrange(items, index + 1, len(items))


def concatenate_sequences(left: Items, right: Items) -> Items:
    check_length(len(left) + len(right))  # the length could otherwise double with each step
    return left + right


def _check_integers(items: Items) -> list[int]:
    return [check_type(item, int) for item in items]


def _encode_ascii(items: Items) -> Items:
    if any(code > 127 for code in _check_integers(items)):
        raise Unsupported("the bytes of a string that is not ASCII")
    return items


def make_multiset(counts: Value) -> Multiset:
    return Multiset(+Counter(counts))


def is_success(data: Data) -> bool:
    return data.variant in ("Some", "Ok")


def _get_payload(data: Data) -> Value:
    return check_defined(is_success(data), data).get_field("0")


def _compare_integers(left: int, right: int) -> Data:
    return make_variant("Ordering", "Less" if left < right else "Greater" if left > right else "Equal")


def _make_character_test(*spans: str) -> Callable[[int], bool]:
    return lambda code: any(ord(span[0]) <= code <= ord(span[-1]) for span in spans)


_COMMON = _build_table({
    "view deep_view clone to_owned borrow as_ref as_slice as_str to_vec into iter into_iter copied cloned": lambda x: x,
    "eq spec_eq ext_equal: any": operator.eq,
    "ne: any": operator.ne,
})  # fmt: skip
_COLLECTION = _COMMON | _build_table(
    {"len spec_len": len, "is_empty": operator.not_, "contains: any": operator.contains}
)
_SEQUENCE = _COLLECTION | _build_table({
    "unicode_len": len,
    "index spec_index get_char: any": get_element,
    "get: any": _get_optional,
    "first": lambda s: get_element(s, 0),
    "last": lambda s: get_element(s, len(s) - 1),
    "subrange substring_char substring_ascii: int int": _get_subrange,
    "take: int": lambda s, n: _get_subrange(s, 0, n),
    "skip: int": lambda s, n: _get_subrange(s, n, len(s)),
    "drop_last": lambda s: _get_subrange(s, 0, len(s) - 1),
    "drop_first": lambda s: _get_subrange(s, 1, len(s)),
    "split_at: int": lambda s, n: make_tuple(_get_subrange(s, 0, n), s[n:]),
    "push: any": lambda s, x: (*s, x),
    "add concat: seq": concatenate_sequences,
    "update: int any": replace_element,
    "insert: int any": _insert_element,
    "remove: int": _remove_element,
    "remove_value: any": lambda s, x: _remove_element(s, s.index(x)) if x in s else s,
    "reverse rev": lambda s: s[::-1],
    "step_by: int": lambda s, n: s[:: check_defined(n > 0, n)],
    "enumerate": lambda s: tuple(make_tuple(*pair) for pair in enumerate(s)),
    "zip zip_with: any": lambda s, t: tuple(map(make_tuple, s, check_type(t, (tuple, range)))),
    "filter: fn": lambda s, f: tuple(filter(f, s)),
    "map: fn": lambda s, f: tuple(f(i, x) for i, x in enumerate(s)),
    "map_values: fn": lambda s, f: tuple(map(f, s)),
    "fold_left fold_left_alt: any fn": lambda s, initial, f: reduce(f, s, initial),
    "fold_right fold_right_alt: fn any": lambda s, f, initial: reduce(lambda total, x: f(x, total), s[::-1], initial),
    "flatten flatten_alt": lambda s: tuple(chain.from_iterable(map(list_elements, s))),
    "all: fn": lambda s, f: all(map(f, s)),
    "any: fn": lambda s, f: any(map(f, s)),
    "max": lambda s: max(_check_integers(s), default=0),
    "min": lambda s: min(_check_integers(s), default=0),
    "sort": lambda s: tuple(sorted(_check_integers(s))),
    "sort_by: fn": lambda s, leq: tuple(sorted(s, key=cmp_to_key(lambda a, b: bool(leq(b, a)) - bool(leq(a, b))))),
    "index_of: any": lambda s, x: s.index(check_defined(x in s, x)),
    "index_of_first: any": lambda s, x: make_some(s.index(x)) if x in s else OPTION_NONE,
    "index_of_last: any": lambda s, x: make_some(len(s) - 1 - s[::-1].index(x)) if x in s else OPTION_NONE,
    "no_duplicates": lambda s: len(set(s)) == len(s),
    "disjoint: seq": lambda s, t: set(s).isdisjoint(t),
    "is_prefix_of: seq": lambda s, t: t[: len(s)] == s,
    "is_suffix_of: seq": lambda s, t: t[::-1][: len(s)] == s[::-1],
    "starts_with: seq": lambda s, t: s[: len(t)] == t,
    "ends_with: seq": lambda s, t: s[::-1][: len(t)] == t[::-1],
    "to_set": Set,
    "to_multiset": make_multiset,
    "is_ascii": lambda s: all(code < 128 for code in _check_integers(s)),
    "as_bytes bytes spec_bytes": _encode_ascii,
    "chars to_string collect": lambda s: s,
})  # fmt: skip
# A range may be too long to list, so the methods that need no list of its elements come last and take precedence.
_RANGE = {
    **{name: lambda r, *rest, method=method: method(list_elements(r), *rest) for name, method in _SEQUENCE.items()},
    **{name: _SEQUENCE[name] for name in (*_COMMON, "rev", "step_by")},
    **_build_table({"contains: int": operator.contains}),
}
_SET = _COLLECTION | _build_table({
    "finite": lambda s: True,
    "insert: any": lambda s, x: s + Set([x]),
    "remove: any": lambda s, x: s - {x},
    "union: set": operator.add,
    "difference: set": operator.sub,
    "intersect: set": lambda s, t: Set(s & t),
    "subset_of: set": operator.le,
    "disjoint: set": Set.isdisjoint,
    "filter: fn": lambda s, f: Set(filter(f, s)),
    "map: fn": lambda s, f: Set(map(f, s)),
    "all: fn": lambda s, f: all(map(f, s)),
    "any: fn": lambda s, f: any(map(f, s)),
    "fold: any fn": lambda s, initial, f: reduce(f, s, initial),
    "choose": lambda s: next(iter(check_defined(s, s))),
})  # fmt: skip
_MAP = _COLLECTION | _build_table({
    "dom": Set,
    "values": lambda m: Set(m.values()),
    "index spec_index: any": get_element,
    "get: any": _get_optional,
    "contains_key: any": operator.contains,
    "contains_value: any": lambda m, v: v in m.values(),
    "contains_pair: any any": lambda m, k, v: (k, v) in m.items(),
    "insert: any any": replace_element,
    "remove: any": lambda m, key: Map({k: v for k, v in m.items() if k != key}),
    "remove_keys: set": lambda m, keys: Map({k: v for k, v in m.items() if k not in keys}),
    "restrict: set": lambda m, keys: Map({k: v for k, v in m.items() if k in keys}),
    "union_prefer_right: map": lambda m, n: Map(m | n),
    "submap_of: map": lambda m, n: m.items() <= n.items(),
    "map_values: fn": lambda m, f: Map({k: f(v) for k, v in m.items()}),
})  # fmt: skip
_MULTISET = _COLLECTION | _build_table({
    "len": lambda m: sum(m.values()),
    "count: any": get_element,
    "dom": Set,
    "insert: any": lambda m, x: make_multiset({**m, x: m.get(x, 0) + 1}),
    "remove: any": lambda m, x: make_multiset({**m, x: m.get(x, 0) - 1}),
    "update: any int": lambda m, x, n: make_multiset({**m, x: n}),
    "add: any": lambda m, n: make_multiset(Counter(m) + Counter(check_type(n, Multiset))),
    "sub: any": lambda m, n: make_multiset(Counter(m) - Counter(check_type(n, Multiset))),
    "subset_of: any": lambda m, n: Counter(m) <= Counter(check_type(n, Multiset)),
    "filter: fn": lambda m, f: make_multiset({x: n for x, n in m.items() if f(x)}),
})  # fmt: skip
_INTEGER = _COMMON | _build_table({
    "cmp: int": _compare_integers,
    "min: int": min,
    "max: int": max,
    "abs unsigned_abs": abs,
    "abs_diff: int": lambda a, b: abs(a - b),
    "pow: int": compute_power,
    "rem_euclid: int": compute_euclidean_remainder,
    "div_euclid: int": compute_euclidean_quotient,
    "count_ones": int.bit_count,
    "trailing_zeros": lambda a: (check_defined(a, a) & -a).bit_length() - 1,
    "div_ceil: int": lambda a, b: -compute_euclidean_quotient(-a, b),
    "is_multiple_of: int": lambda a, b: a % b == 0 if b else a == 0,
    "is_ascii": _make_character_test("\0\x7f"),
    "is_ascii_digit": _make_character_test("09"),
    "is_ascii_lowercase": _make_character_test("az"),
    "is_ascii_uppercase": _make_character_test("AZ"),
    "is_ascii_alphabetic": _make_character_test("az", "AZ"),
})  # fmt: skip
_DATA: Table = _COMMON | _build_table({
    "is_some is_Some is_ok is_Ok": is_success,
    "is_none is_None is_err is_Err": lambda d: not is_success(d),
    "unwrap spec_unwrap get_Some_0 get_Ok_0": _get_payload,
    "expect: any": lambda d, message: _get_payload(d),
    "unwrap_err get_Err_0": lambda d: check_defined(d.variant == "Err", d).get_field("0"),
    "unwrap_or: any": lambda d, default: _get_payload(d) if is_success(d) else default,
    "unwrap_or_else: fn": lambda d, f: _get_payload(d) if is_success(d) else f(*d.field_values),
    "ok_or_else: fn": lambda d, f: _DATA["ok_or"](d, UNIT if is_success(d) else f()),
    "ok": lambda d: make_some(_get_payload(d)) if is_success(d) else OPTION_NONE,
    "ok_or: any": lambda d, e: make_variant("Result", *(("Ok", _get_payload(d)) if is_success(d) else ("Err", e))),
    "map: fn": lambda d, f: d.replace_field("0", f(_get_payload(d))) if is_success(d) else d,
    "map_err: fn": lambda d, f: d if is_success(d) else d.replace_field("0", f(d.get_field("0"))),
    "and_then: fn": lambda d, f: f(_get_payload(d)) if is_success(d) else d,
    "index": lambda iterator: iterator.get_field("index"),
    "seq": lambda iterator: list_elements(iterator.get_field("seq")),
})  # fmt: skip
_CLOSURE = _COMMON | _build_table({
    "requires: any": lambda f, arguments: True,
    "ensures: any any": lambda f, arguments, result: f(*check_type(arguments, Data).field_values) == result,
})  # fmt: skip
METHODS: dict[type, Table] = {
    tuple: _SEQUENCE, range: _RANGE, Set: _SET, Map: _MAP, Multiset: _MULTISET, int: _INTEGER, bool: _COMMON,
    Data: _DATA, FunctionValue: _CLOSURE,
}  # fmt: skip

# Methods whose meaning in executable code differs from that in specifications.
EXEC_METHODS: dict[type, Table] = {
    tuple: _build_table({
        "first front": lambda s: _get_optional(s, 0),
        "last back": lambda s: _get_optional(s, len(s) - 1),
        "find: fn": lambda s, f: _get_optional(tuple(filter(f, s)), 0),
        "take: int": lambda s, n: s[:n],
        "skip: int": lambda s, n: s[n:],
        "map: fn": lambda s, f: tuple(map(f, s)),
    }),
    Map: _build_table({
        "iter into_iter": lambda m: tuple(make_tuple(*pair) for pair in m.items()),
        "keys": tuple,
        "values": lambda m: tuple(m.values()),
    }),
}  # fmt: skip

# Each method returns the receiver's new value and the result.
MUTATING_METHODS: dict[type, Table] = {
    tuple: _build_table({
        "push push_back: any": lambda s, x: ((*s, x), UNIT),
        "push_front: any": lambda s, x: ((x, *s), UNIT),
        "pop pop_back": lambda s: (s[:-1], _get_optional(s, len(s) - 1)),
        "pop_front": lambda s: (s[1:], _get_optional(s, 0)),
        "set: int any": lambda s, i, x: (replace_element(s, i, x), UNIT),
        "insert: int any": lambda s, i, x: (_insert_element(s, i, x), UNIT),
        "remove: int": lambda s, i: (_remove_element(s, i), s[i]),
        "swap_remove: int": lambda s, i: (replace_element(s, i, get_element(s, len(s) - 1))[:-1], s[i]),
        "swap: int int": lambda s, i, j: (replace_element(replace_element(s, i, get_element(s, j)), j, s[i]), UNIT),
        "clear": lambda s: ((), UNIT),
        "reserve: int": lambda s, n: (s, UNIT),
        "truncate: int": lambda s, n: (s[:n], UNIT),
        "resize: int any": lambda s, n, x: (s[:n] + (x,) * (check_length(n) - len(s)), UNIT),
        "split_off: int": lambda s, n: (_get_subrange(s, 0, n), s[n:]),
        "append extend extend_from_slice push_str: seq": lambda s, t: (concatenate_sequences(s, t), UNIT),
        "copy_from_slice: seq": lambda s, t: (check_defined(len(s) == len(t), t), UNIT),
        "reverse": lambda s: (s[::-1], UNIT),
        "sort sort_unstable": lambda s: (tuple(sorted(_check_integers(s))), UNIT),
    }),
    Set: _build_table({
        "insert: any": lambda s, x: (s + Set([x]), x not in s),
        "remove: any": lambda s, x: (s - {x}, x in s),
        "clear": lambda s: (Set(), UNIT),
    }),
    Map: _build_table({
        "insert: any any": lambda m, k, v: (replace_element(m, k, v), _get_optional(m, k)),
        "remove: any": lambda m, k: (_MAP["remove"](m, k), _get_optional(m, k)),
        "clear": lambda m: (Map(), UNIT),
    }),
    Data: _build_table({"take": lambda d: (OPTION_NONE, d)}),
}  # fmt: skip

FUNCTIONS = _build_table({
    "Seq::empty Vec::new String::new VecDeque::new": tuple,
    "Vec::with_capacity VecDeque::with_capacity: int": lambda capacity: (),
    "Set::empty HashSet::new HashSetWithView::new BTreeSet::new": Set,
    "HashSet::with_capacity: int": lambda capacity: Set(),
    "Map::empty HashMap::new HashMapWithView::new BTreeMap::new": Map,
    "HashMap::with_capacity: int": lambda capacity: Map(),
    "Multiset::empty": Multiset,
    "Multiset::singleton: any": lambda x: make_multiset([x]),
    "Seq::singleton: any": lambda x: (x,),
    "Seq::new: int fn": lambda n, f: tuple(map(f, range(check_length(n)))),
    "Set::range set_int_range: int int": lambda low, high: Set(list_elements(range(low, high))),
    "Box::new Rc::new Arc::new String::from_str String::from slice_to_vec: any": lambda x: x,
    "Map::new: set fn": lambda keys, f: Map({key: f(key) for key in keys}),
    "Set::singleton: any": lambda x: Set([x]),
    "slice_subrange: seq int int": _get_subrange,
    "slice_index_get array_index_get: seq int": get_element,
    "sorted_by: seq fn": lambda s, is_less: all(is_less(a, b) for a, b in combinations(s, 2)),
    "min: int int": min,
    "max: int int": max,
    "abs: int": abs,
    "clip: int": lambda x: max(x, 0),
    "add: int int": operator.add,
    "sub: int int": operator.sub,
    "mul: int int": compute_product,
    "pow: int int": compute_power,
    "pow2: int": lambda exponent: compute_power(2, exponent),
    "call_requires: fn any": _CLOSURE["requires"],
    "call_ensures: fn any any": _CLOSURE["ensures"],
    "obeys_key_model builds_valid_hashers": lambda: True,
    "arbitrary": lambda: check_defined(False),
}, receiver=())  # fmt: skip

# The methods for which vstd determines exactly the value that is computed here, whatever the receiver.
EXACT_METHODS = frozenset(
    """view len spec_len is_empty contains index spec_index get first last subrange take skip drop_last drop_first push
    add update insert remove reverse filter map map_values fold_left fold_right flatten all any max min index_of_first
    index_of_last no_duplicates disjoint is_prefix_of is_suffix_of to_set to_multiset union difference intersect
    subset_of dom values contains_key contains_value count is_some is_none is_ok is_err unwrap unwrap_or""".split()
)
