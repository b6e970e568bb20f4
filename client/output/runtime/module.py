"""Tuned configs, and the choice among them. It needs only Python 3.8.

    entry = select(...)        the nearest entry whose config is valid at that problem, or None
    entry["config"]            its parameters by name; shared, so copy it before any change
    make_plan(entry, ...)      its launches and scratch sizes at that problem, or None

Both take the constants of ARGUMENTS, in order or by name. `select` is for the first GPU model of
MODELS, and `model_for(name, compute_capability).select` for any GPU.
"""

import math
import operator

_CACHED_PROBLEMS = 16384


def _strict(function):
    """The job's arithmetic: an error, or a result beyond 64 bits, gives None, which spreads."""

    def call(*operands):
        try:
            result = None if None in operands else function(*operands)
        except (ArithmeticError, TypeError, ValueError):
            return None
        if isinstance(result, float):
            return result if math.isfinite(result) else None
        return result if isinstance(result, int) and -(2**63) <= result < 2**64 else None

    return call


def _isotune_none():
    return None


def _isotune_choose(condition, yes, no):
    return None if condition is None else yes if condition else no


@_strict
def _isotune_power(a, b):
    return a ** min(b, 64 + b % 2) if b >= 0 else None


@_strict
def _isotune_real_power(function, a, b):
    is_whole = isinstance(a, int) and isinstance(b, int) and b >= 0
    return _isotune_power(a, b) if is_whole else function(a, b)


_isotune_add = _strict(operator.add)
_isotune_subtract = _strict(operator.sub)
_isotune_multiply = _strict(operator.mul)
_isotune_divide = _strict(operator.truediv)
_isotune_floor_divide = _strict(operator.floordiv)
_isotune_modulo = _strict(operator.mod)
_isotune_floor = _strict(math.floor)
_isotune_apply = _strict(lambda function, a: function(float(a)))
_isotune_shift_left = _strict(lambda a, b: a << min(operator.index(b), 64))
_isotune_shift_right = _strict(operator.rshift)
_isotune_bit_and = _strict(operator.and_)
_isotune_bit_xor = _strict(operator.xor)
_isotune_bit_or = _strict(operator.or_)
_isotune_gcd = _strict(lambda a, b: math.gcd(operator.index(a), operator.index(b)))
_isotune_next_pow2 = _strict(lambda a: 1 << max(a - 1, 0).bit_length())
_isotune_less = _strict(operator.lt)
_isotune_at_most = _strict(operator.le)
_isotune_equal = _strict(operator.eq)
_isotune_unequal = _strict(operator.ne)
_isotune_number = _strict(operator.pos)


def _frozen(value):
    return tuple(map(_frozen, value)) if isinstance(value, (list, tuple)) else value


def _ratio(a, b):
    low, high = sorted((float(a), float(b)))
    return high / low if low > 0 else 1 + high - low


class Model:
    """The entries that were tuned on one GPU model."""

    def __init__(self, dispatch, model):
        self.name = model["name"]
        self.compute_capability = model["compute_capability"]
        self.entries = model["entries"]
        self._dispatch = dispatch
        self._cache = {}

    def select(self, /, *values, **named):
        key = (values, tuple(named.items()) if named else ())
        try:
            return self._cache[key]
        except TypeError:  # a list is no key
            key = _frozen(key)
        except KeyError:
            pass
        entry = self._cache.get(key, self)
        if entry is self:
            entry = self._dispatch.nearest(self.entries, self._dispatch.bind(values, named))
            if len(self._cache) >= _CACHED_PROBLEMS:
                self._cache.clear()
            self._cache[key] = entry
        return entry


class _Dispatch:
    def __init__(self, table, kinds, rules):
        """`kinds` convert the arguments. An entry's "rules" is its index in `rules`."""
        self.kinds = dict(zip(table["arguments"], kinds))  # noqa: B905
        self.sizes = [name for name, kind in self.kinds.items() if kind is not _frozen]
        self.texts = [name for name, kind in self.kinds.items() if kind is _frozen]
        self.models = tuple(Model(self, model) for model in table["models"])
        self.rules = rules
        for model in self.models:
            for entry in model.entries:
                entry["config"] = table["configs"][entry["config_index"]]

    def model_for(self, name=None, compute_capability=None):
        """The model of that name, else the first of that compute capability, else the first.

        A compute capability is written 90, or (9, 0).
        """
        if isinstance(compute_capability, tuple):
            compute_capability = 10 * compute_capability[0] + compute_capability[1]
        named = [model for model in self.models if model.name == name]
        alike = [model for model in self.models if model.compute_capability == compute_capability]
        return (named or alike or self.models)[0]

    def bind(self, values, named):
        problem = dict(zip(self.kinds, values), **named)  # noqa: B905
        if len(values) + len(named) != len(self.kinds) or problem.keys() != self.kinds.keys():
            raise TypeError(f"the arguments are ({', '.join(self.kinds)})")
        return {name: kind(problem[name]) for name, kind in self.kinds.items()}

    def is_at(self, entry, problem, names):
        return all(_frozen(entry["problem"][name]) == problem[name] for name in names)

    def nearest(self, entries, problem):
        def distance(entry):
            return math.prod(_ratio(entry["problem"][name], problem[name]) for name in self.sizes)

        refused = set()
        alike = [entry for entry in entries if self.is_at(entry, problem, self.texts)]
        for entry in sorted(alike, key=distance):
            if self.is_at(entry, problem, self.sizes):
                return entry
            if entry["rules"] not in refused and self.compute(entry, problem) is not None:
                return entry
            refused.add(entry["rules"])
        return None

    def compute(self, entry, problem):
        return self.rules[entry["rules"]](*(problem[name] for name in self.sizes))

    def make_plan(self, entry, /, *values, **named):
        problem = self.bind(values, named)
        plan = {key: entry[key] for key in ("launches", "layout", "scratch_bytes") if key in entry}
        if not self.is_at(entry, problem, self.texts):
            return None
        if not self.is_at(entry, problem, self.sizes):
            numbers = self.compute(entry, problem)
            if numbers is None:
                return None
            plan = _refilled(plan, iter(numbers))
        return {"config_index": entry["config_index"], **plan}


def _refilled(shape, numbers):
    """A copy with the next of `numbers` in place of each number."""
    if isinstance(shape, dict):
        return {key: _refilled(value, numbers) for key, value in shape.items()}
    if isinstance(shape, list):
        return [_refilled(value, numbers) for value in shape]
    return type(shape)(next(numbers))
