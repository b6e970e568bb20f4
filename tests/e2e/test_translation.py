"""Random expressions, translated to C and to Python, give what the evaluator gives or else none."""

import ast
import json
import math
import os
import runpy
import subprocess

from e2e.test_expressions import Writer
from support.headers import STRICT
from support.programs import BUILD, ROOT

CASES = int(os.environ.get("TRANSLATION_CASES", "1200"))
POINTS = 6
RUNTIME = ROOT / "client/output/runtime"
INPUTS = {"A": False, "B": False, "C": False, "X": True}

# These must be translated in full, and be exact at every point of USUAL_POINTS.
USUAL = """
A // B; A % B; A / B; A // X; A % X; X // B; X % B; -A; ~A; not A; A << B; A >> B; A ** abs(B)
A ** -2; X ** 2; A & B | C ^ 5; 1 <= A * B <= C; A < X <= B != C; A and B or X; A if B else 1 // 0
ceil_div(A, B); ceil_div(X, B); next_pow2(A); next_pow2(X); gcd(A, B); round(A / 2); int(X); ceil(X)
floor(X); abs(A); float(A); bool(A); min(A, B, X); max([A, B]); log2(A); log(A, 3); sqrt(X)
A in [1, 2, 'x', None]; A not in {B, 3}; A in range(B, 99, C); X in range(C)
(A, B) in [(7, 2), (1,)]
[A, B] != [7, 2]; [4, 5, 6][B]; len([A, 1 // B]); ('big' if A > 5 else None) == 'big'
len('ab' if A else 'c'); 'a' in ('ab' if A > B else ['b']); A == 'text'
sum(i for i in range(9) if i < A); max(i for i in [3, 5] if A % i); any(A // i for i in [B, 0])
all(A % i == 0 for i in [2, B]); 16 in [2**i for i in range(B + 3)]; A in [B] + [C, 8]
sum(i * j for i in ([1, 2] if A > 0 else [B]) for j in [A, 2] if j > i)
"""
USUAL_POINTS = [
    dict(zip(INPUTS, values, strict=True))
    for values in [
        (7, 2, 5, 2.5),
        (-7, 2, 3, -2.5),
        (7, -2, -1, 0.1),
        (0, 0, 0, 0.0),
        (5, 1, 2, 1.0),
        (8, 3, 1, -7.75),
        (4096, 8, 2**40, 1e9 + 0.5),
    ]
]


def ask(program, requests):
    text = "".join(json.dumps(request) + "\n" for request in requests)
    said = subprocess.check_output([BUILD / "support" / program], input=text, text=True)
    return [json.loads(line) for line in said.split("\n")[:-1]]


def number(text):
    """None for an error, or for what is no finite number."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None
    return +value if isinstance(value, int | float) else None


def run_c(folder, codes, points):
    lines = ["#include <math.h>", "#include <stdio.h>", f'#include "{RUNTIME}/numbers.h"']
    lines.append(
        "static void show(isotune_number n) { if (n.kind == ISOTUNE_REAL)"
        ' printf("%.17e\\n", n.real); else printf(n.kind ? "%lld\\n" : "None\\n", n.integer); }'
    )
    for i, (steps, result) in enumerate(codes):
        lines.append(
            f"static isotune_number f{i}(isotune_number a0, isotune_number a1, isotune_number a2,"
            f" isotune_number a3) {{ (void)a0, (void)a1, (void)a2, (void)a3;\n{steps}"
            f" return {result}; }}"
        )
    lines += [
        "static isotune_number (*const all[])(isotune_number, isotune_number, isotune_number,"
        f" isotune_number) = {{{', '.join(f'f{i}' for i in range(len(codes)))}}};",
        "int main(void) { int i; long long a, b, c; double x;",
        'while (scanf("%d %lld %lld %lld %lf", &i, &a, &b, &c, &x) == 5)',
        "show(all[i](isotune_integer(a), isotune_integer(b), isotune_integer(c),",
        "isotune_real(x)));",
        "return 0; }",
    ]
    (folder / "all.c").write_text("\n".join(lines))
    checks = ["-fsanitize=undefined", "-fno-sanitize-recover"]
    subprocess.run(["cc", "-std=c99", *STRICT, *checks, "all.c", "-lm"], cwd=folder, check=True)
    text = "".join(f"{i} {' '.join(map(repr, point.values()))}\n" for i, point in points)
    said = subprocess.check_output([folder / "a.out"], input=text, text=True)
    return [number(line) for line in said.split()]


def run_python(codes, points):
    names = runpy.run_path(str(RUNTIME / "module.py"))
    for i, (steps, result) in enumerate(codes):
        exec(f"def f{i}(a0, a1, a2, a3):\n{steps}    return {result}", names)
    results = [names[f"f{i}"](*point.values()) for i, point in points]
    return [None if result is None else +result for result in results]


def outcomes(folder, cases, max_steps=math.inf):
    """For each point of each case: its description, whether it is partial, and the three values."""
    requests = [{"text": text, "inputs": INPUTS, "constants": fixed} for text, fixed, _ in cases]
    codes = ask("translate", requests)
    kept = [i for i, code in enumerate(codes) if code["c"][0].count("\n") <= max_steps]
    cases, codes = [cases[i] for i in kept], [codes[i] for i in kept]
    points = [(i, point) for i, case in enumerate(cases) for point in case[2]]
    asked = [{"text": cases[i][0], "names": {**cases[i][1], **point}} for i, point in points]
    return zip(
        asked,
        [codes[i]["partial"] for i, _ in points],
        [number(answer[0].get("value", "None")) for answer in ask("evaluate", asked)],
        run_c(folder, [code["c"] for code in codes], points),
        run_python([code["python"] for code in codes], points),
        strict=True,
    )


def same(a, b):
    return a == b and type(a) is type(b)


def test_usual_expressions_are_exact(tmp_path):
    texts = [text.strip() for line in USUAL.strip().splitlines() for text in line.split(";")]
    for case, partial, wanted, *found in outcomes(tmp_path, [(t, {}, USUAL_POINTS) for t in texts]):
        # Only the length of a range is bounded.
        assert not partial or "range(B + 3)" in case["text"], case
        too_large = wanted is not None and abs(wanted) >= 2**63
        assert too_large or all(same(value, wanted) for value in found), (case, wanted, found)


def test_random_expressions_are_never_wrong_and_seldom_given_up(tmp_path):
    cases = []
    for seed in range(CASES):
        writer = Writer(seed)
        fixed = {name: value for name, value in writer.names().items() if name not in INPUTS}
        points = [{name: writer.names()[name] for name in INPUTS} for _ in range(POINTS)]
        points = [point for point in points if all(point[name] < 2**63 for name in "ABC")]
        cases.append((writer.number(1 + seed % 4), fixed, points))
    is_answered = []
    # The few that unroll long loops would take most of the compiler's time.
    for case, partial, wanted, *found in outcomes(tmp_path, cases, max_steps=300):
        assert all(value is None or same(value, wanted) for value in found), (case, wanted, found)
        if wanted is not None and not partial:
            is_answered.append(None not in found)
    # The rest are near 2**63, or negative powers.
    assert len(is_answered) > 2 * CASES and sum(is_answered) > 0.97 * len(is_answered)
