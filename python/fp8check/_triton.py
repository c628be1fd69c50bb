"""Takes over Triton's launches during a call: no autotuner benchmarks, and compiling is timed."""

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from triton.compiler import errors as compiler_errors
from triton.runtime import Autotuner, JITFunction, driver, errors

from . import _core
from ._configs import Choice, Jit

#: What makes an autotuner pass over a configuration.
_UNUSABLE = (
    errors.OutOfResources,
    compiler_errors.CompileTimeAssertionFailure,
    getattr(errors, "PTXASError", errors.OutOfResources),
)

#: Each compiles one kernel into Triton's cache on disk, and does not touch the GPU.
Compilations = dict[str, Callable[[], Any]]


class _Postponed(Exception):
    pass


def _autotune(run: Any, choice: Choice, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    if len(tuner.configs) == 1:
        return run(tuner, *args, **kwargs)
    # A pruner may keep out configurations that are wrong for a call; a model only slow ones.
    single = copy.copy(tuner)
    single.perf_model, single.nargs = None, dict(zip(tuner.arg_names, args, strict=False))
    allowed = single.prune_configs(kwargs)
    index = choice.of_autotuners % len(tuner.configs)
    wanted = tuner.configs[index]
    first = allowed.index(wanted) if wanted in allowed else index % len(allowed)

    for left in reversed(range(len(allowed))):
        config = allowed[(first - left - 1) % len(allowed)]
        single.configs, tuner.best_config = [config], config
        used = (
            tuner.configs.index(config) if config != wanted and config in tuner.configs else index
        )
        choice.note_autotuner(tuner.base_fn.__name__, len(tuner.configs), used, str(config))
        try:
            return run(single, *args, **kwargs)
        except _UNUSABLE:
            if left == 0:
                raise


def _compile_and_launch(run: Any, jit: Jit, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    def load() -> None:
        began = time.monotonic()
        try:
            # To ask for this builds the launcher, which is C.
            getattr(run(kernel, *args, **kwargs | {"warmup": True}), "run", None)
        finally:
            jit.seconds += time.monotonic() - began

    jit.compiles = True
    if not kwargs["warmup"]:
        _core.call_with_watch(False, load)
    return run(kernel, *args, **kwargs)


def _postpone(run: Any, postponed: Compilations, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    if not hasattr(kernel, "device_caches"):
        return None  # Before Triton 3.3, each kernel is compiled when its case launches it.
    kernel.device_caches[driver.active.get_current_device()]  # The first look sets `compile`.
    compile_now, make_launcher = kernel.compile, driver.active.launcher_cls

    def note(source: Any, **settings: Any) -> None:
        def build() -> None:
            compiled = compile_now(source, **settings)
            make_launcher(compiled.src, compiled.metadata)

        postponed[f"{source.hash()} {settings}"] = build
        raise _Postponed

    with contextlib.suppress(_Postponed), mock.patch.object(kernel, "compile", note):
        return run(kernel, *args, **kwargs | {"warmup": True})


@contextlib.contextmanager
def _replacing_run(owner: type, function: Callable[..., Any], argument: Any) -> Iterator[None]:
    bound = functools.partial(function, owner.run, argument)  # type: ignore[attr-defined]
    with mock.patch.object(owner, "run", lambda *args, **kwargs: bound(*args, **kwargs)):
        yield


def choosing(choice: Choice) -> contextlib.AbstractContextManager[None]:
    return _replacing_run(Autotuner, _autotune, choice)


@contextlib.contextmanager
def launching(choice: Choice, jit: Jit, postponed: Compilations | None) -> Iterator[None]:
    """With `postponed`, nothing is launched, and it gets what would have been compiled."""
    launch = (_compile_and_launch, jit) if postponed is None else (_postpone, postponed)
    with choosing(choice), _replacing_run(JITFunction, *launch):
        yield
