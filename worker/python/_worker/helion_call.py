"""A captured call of a Helion kernel.

The deputy binds the kernel once. Each compile child generates its config's code into the scratch
folder, and the run child needs only that.
"""

from __future__ import annotations

import hashlib
import linecache
import os
import sys
import types
from pathlib import Path

from isotune._helion_recipe import Recipe, choose, default_code
from isotune._internals import helion, torch
from isotune._listing import literal

from .captured import CapturedProgram
from .failures import RejectedConfig, summary
from .link import JobError, Message
from .replay import Steps

# One name for every config's code, since it is compiled in: equal kernels must stay equal.
_FILE, _MODULE = "<helion>", "_isotune_generated"


class HelionCall(CapturedProgram):
    recipe: Recipe

    def before_compiles(self) -> None:
        if self.job.gpu:
            torch.allow_tensors_without_data()
        super().before_compiles()
        recipe = self.recipe
        try:
            self._bound = helion.bind(recipe.function, recipe.settings, [*self.arguments.values()])
            self._space = helion.FlatSpace(self._bound)
        except Exception as error:
            raise JobError(f"a worker cannot bind the kernel: {summary(error)}") from error
        if default_code(self._bound) != recipe.default_code:
            raise JobError("a worker generates other code for the kernel than this process does")

    def generate(self, request: Message, result: Message) -> None:
        if request["unit"] == "reference":
            return
        try:
            config = choose(self.recipe, self._space, request["config"])
            code = config is not None and helion.generate(self._bound, config)
        except Exception as error:
            raise RejectedConfig(summary(error)) from None
        if not code:
            raise RejectedConfig("autotune_config_filter refuses it")
        result["code"] = hashlib.sha256(code.encode()).hexdigest()
        result["block_sizes"] = literal(config.config.get("block_sizes"))
        draft = Path(self.job.scratch, f"{result['code']}.{os.getpid()}")
        draft.write_text(code, encoding="utf-8")
        draft.replace(draft.with_suffix(".py"))
        # Should the rehearsal fail, configs with the same code are still the same.
        result["digest"] = result["code"]

    def rehearse(self, request: Message) -> object:
        if request["unit"] == "reference":
            return None
        steps = self.prepare_call(request)
        with torch.tensors_without_data():
            steps.call()
        return [request["binary"]["block_sizes"]]  # The host's code may use them.

    def prepare_call(self, request: Message) -> Steps:
        if request["unit"] == "reference":
            function = self.recipe.settings.autotune_baseline_fn
        else:
            function = getattr(self._load_code(request), self.recipe.function.__name__)
        return Steps(lambda: function(*self.arguments.values()))

    def _load_code(self, request: Message) -> types.ModuleType:
        digest = (request.get("binary") or {}).get("code")
        if not digest:
            raise RejectedConfig("the compiler crashed")
        module = sys.modules.get(_MODULE)
        if module and module.digest == digest:
            return module
        code = Path(self.job.scratch, f"{digest}.py").read_text(encoding="utf-8")
        linecache.cache[_FILE] = (0, None, code.splitlines(keepends=True), _FILE)
        module = types.ModuleType(_MODULE)
        vars(module).update(digest=digest, __file__=_FILE)
        sys.modules[_MODULE] = module
        exec(compile(code, _FILE, "exec"), vars(module))
        return module
