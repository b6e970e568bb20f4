"""Random expressions give what Python gives, in value and in kind, or fail where Python does."""

import ast
import json
import math
import operator
import os
import random
import subprocess
import warnings

import pytest

from support.programs import BUILD

CASES = int(os.environ.get("EXPRESSION_CASES", "2500"))
EDGES = [2**31, 2**32 - 1, 2**32, 2**53 - 1, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.1, 0.5, 1.5, 2.5, -2.5, 3.0, 1e-7, 5e-324, 2.0**53, 2.0**63, 1e16, 1e308]
STRINGS = ["", "a", "half", "al", "12", " -7 ", "2.5", "é√"]
ARITHMETIC = ["+", "-", "*", "/", "//", "%"] * 2 + ["**", "<<", ">>", "&", "|", "^"]
RELATIONS = ["<", "<=", "==", "!=", ">", ">="]
OF_ONE = "abs int float round bool next_pow2 math.ceil math.floor math.log2 math.sqrt".split()
OF_TWO = "min max pow ceil_div math.gcd math.pow".split()
OF_LIST = "len sum min max any all".split()


class Writer:
    """Writes mostly well-typed text. Brackets are often left out, to exercise precedence."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.numbers = ["A", "B", "C", "X", "FLAG"]

    def integer(self):
        if self.rng.random() < 0.8:
            return self.rng.randint(-4, 12)
        return self.rng.choice([*EDGES, self.rng.getrandbits(64), -self.rng.getrandbits(60)])

    def real(self):
        spread = self.rng.uniform(-1, 1) * 10.0 ** self.rng.randint(-6, 20)
        return self.rng.choice([self.rng.choice(FLOATS), self.rng.uniform(-9, 9), spread])

    def names(self):
        return {
            **{name: self.integer() for name in "ABC"},
            "X": self.real(),
            "FLAG": self.rng.random() < 0.5,
            "TEXT": self.rng.choice(STRINGS),
            "SIZES": [self.integer() for _ in range(self.rng.randint(0, 4))],
        }

    def pick(self, depth, leaves, forms):
        if depth <= 0 or self.rng.random() < 0.1:
            return self.rng.choice(leaves)
        text = self.rng.choice(forms)()
        return f"({text})" if self.rng.random() < 0.7 else text

    def anything(self, depth):
        if self.rng.random() < 0.02:
            return "None"
        return self.rng.choice([self.number] * 4 + [self.sequence, self.string])(depth)

    def number(self, depth):
        choice = self.rng.choice

        def n():
            return (self.anything if self.rng.random() < 0.03 else self.number)(depth - 1)

        def items():
            return self.sequence(depth - 1)

        def text():
            return self.string(depth - 1)

        literals = [repr(self.integer()), hex(self.integer()), repr(self.real()), "True", "1_0"]
        forms = [lambda: f"{n()} {choice(ARITHMETIC)} {n()}"] * 14 + [
            lambda: f"{choice(['-', '+', '~', 'not '])}{n()}",
            lambda: f"{n()} {choice(RELATIONS)} {n()}",
            lambda: f"{n()} {choice(RELATIONS)} {n()} {choice(RELATIONS)} {n()}",
            lambda: f"{n()} {choice(['and', 'or'])} {n()}",
            lambda: f"{n()} if {n()} else {n()}",
            lambda: f"{choice(OF_ONE)}({n()})",
            lambda: f"{choice(OF_TWO)}({n()}, {n()})",
            lambda: f"round({n()}, {self.rng.randint(-3, 6)})",
            lambda: f"pow({n()}, abs({n()}), {n()})",
            lambda: f"{choice(OF_LIST)}({items()})",
            lambda: f"{choice(['any', 'all'])}({self.clauses(depth - 1)})",
            lambda: f"({items()})[{self.rng.randint(-2, 2)}]",
            lambda: f"{n()} {choice(['in', 'not in'])} {items()}",
            lambda: f"{items()} {choice(RELATIONS)} {items()}",
            lambda: f"{text()} {choice([*RELATIONS, 'in'])} {text()}",
            lambda: f"{choice(['len', 'int', 'float'])}({text()})",
        ]
        return self.pick(depth, self.numbers + literals, forms)

    def clauses(self, depth):
        outer, text = list(self.numbers), ""
        for name in self.rng.sample("ijk", self.rng.randint(1, 2)):
            name += str(depth)
            text += f" for {name} in ({self.sequence(depth - 1)})"
            self.numbers += [name] * 4
            if self.rng.random() < 0.4:
                text += f" if ({self.number(depth)})"
        text = self.number(depth) + text
        self.numbers = outer
        return text

    def sequence(self, depth):
        small = self.rng.randint

        def some():
            return "".join(f"{self.number(depth - 1)}, " for _ in range(small(0, 3)))

        ranged = f"range({small(-5, 5)}, {small(-9, 9)}, {small(-3, 3)})"
        forms = [
            lambda: f"[{some()}]",
            lambda: f"({some()})",
            lambda: f"[{self.sequence(depth - 1)}, {self.anything(depth - 1)}]",
            lambda: f"[{self.clauses(depth - 1)}]",
            lambda: f"list({self.sequence(depth - 1)}) + {self.sequence(depth - 1)}",
            lambda: f"{self.sequence(depth - 1)} * {small(-1, 3)}",
        ]
        return self.pick(depth, ["SIZES", "[1, 2.0, True]", "range(A % 6)", ranged], forms)

    def string(self, depth):
        forms = [
            lambda: f"{self.string(depth - 1)} + {self.string(depth - 1)}",
            lambda: f"{self.rng.randint(-1, 3)} * {self.string(depth - 1)}",
            lambda: f"({self.string(depth - 1)})[{self.rng.randint(-2, 2)}]",
            lambda: f"str(+({self.number(depth - 1)}))",
        ]
        return self.pick(depth, ["TEXT", repr(self.rng.choice(STRINGS))], forms)


class OutOfScope(Exception):
    """The case relies on a part of Python that the language leaves out."""


def bounded(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise OverflowError
    if isinstance(value, complex) or (isinstance(value, float) and math.isinf(value)):
        raise OverflowError
    return list(value) if isinstance(value, tuple | range) else value


def binary(name, a, b):
    """Python's own operator, kept from building huge results."""
    if name in ("pow", "lshift") and isinstance(a, int) and isinstance(b, int) and b > 200:
        b = 200 + b % 2
    if name == "mod" and isinstance(a, str):
        raise OutOfScope
    if name == "mul":
        for sequence, times in ((a, b), (b, a)):
            if isinstance(sequence, str | list) and isinstance(times, int) and abs(times) > 99:
                raise OutOfScope
    return bounded(getattr(operator, f"__{name}__")(a, b))


def power(base, exponent, *modulus):
    if modulus == (None,):
        raise OutOfScope
    return pow(base, exponent, *modulus) if modulus else binary("pow", base, exponent)


def total(items):
    """From Python 3.12, sum() compensates for rounding; the language adds in order."""
    result = 0
    for item in items:
        result = binary("add", result, item)
    return result


def ceil_div(a, b):
    return int(-(-a // b))


def next_pow2(number):
    return 1 << max(bounded(math.ceil(number)) - 1, 0).bit_length()


class Bounds(ast.NodeTransformer):
    """Adds the stated differences from Python: 64-bit integers, no infinities, only lists."""

    NAMES = {"Mult": "mul", "Div": "truediv", "BitAnd": "and", "BitOr": "or", "BitXor": "xor"}

    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp):
            kind = type(node.op).__name__
            name = ast.Constant(self.NAMES.get(kind, kind.lower()))
            return ast.Call(ast.Name("binary", ast.Load()), [name, node.left, node.right], [])
        if isinstance(node, ast.UnaryOp | ast.Call | ast.Tuple):
            return ast.Call(ast.Name("bounded", ast.Load()), [node], [])
        return node


HELPERS = {helper.__name__: helper for helper in (binary, bounded, ceil_div, next_pow2)}
HELPERS |= {"math": math, "pow": power, "sum": total}


def python_result(text, names):
    """The repr of the result, or None for an error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)
            tree = ast.fix_missing_locations(Bounds().visit(ast.parse(text, mode="eval")))
            code = compile(tree, "<expression>", "eval")
        return repr(eval(code, HELPERS | names))
    except (ArithmeticError, IndexError, SyntaxError, TypeError, ValueError):
        return None


def our_results(cases):
    lines = "".join(json.dumps({"text": text, "names": names}) + "\n" for text, names in cases)
    done = subprocess.run(
        [BUILD / "support" / "evaluate"], input=lines.encode(), capture_output=True, timeout=120
    )
    assert done.returncode == 0 and not done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_results_equal_pythons(depth):
    writer = Writer(seed=depth)
    cases = [(writer.anything(depth), writer.names()) for _ in range(CASES)]
    values = errors = 0
    for (text, names), results in zip(cases, our_results(cases), strict=True):
        try:
            expected = python_result(text, names)
        except OutOfScope:
            continue
        assert [result.get("value") for result in results] == [expected] * 2, (text, names, results)
        values += expected is not None
        errors += expected is None
    assert values > CASES / 4 and errors > CASES / 50


def test_every_power_of_two_prints_as_in_python():
    """These are the floats whose shortest digits are not always the nearest."""
    exponents = range(-1074, 1024)
    results = our_results([(f"2.0 ** {exponent}", {}) for exponent in exponents])
    assert [pair[0]["value"] for pair in results] == [repr(2.0**power) for power in exponents]
