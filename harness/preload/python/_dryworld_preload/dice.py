"""Makes `random`, `uuid` and `hash` follow the seed of one life of the agent."""

import builtins
import hashlib
import itertools
import os
import random
import sys
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from .origin import HARMLESS, importing_package, is_own_file
from .stand_in import StandIn, replace_function, replace_method

# A draw is put down to the first caller outside these modules.
PLUMBING = ("random", "secrets", "uuid", "_dryworld_preload")

# Every other method of a generator draws through these two.
BASIC_DRAWS = ("random", "getrandbits")

real_seed = random.Random.seed


class Dice:
    """The source of the agent's seeds and ids. It gives real random bytes outside a life."""

    def __init__(self) -> None:
        self._seed: str | None = None
        # Each module has its own series, so that a library's threads cannot shift the agent's ids.
        self._counts: dict[str, Iterator[int]] = defaultdict(itertools.count)
        # The generators that packages made on import, each with the name of its draw.
        self._generators: weakref.WeakKeyDictionary[random.Random, str]
        self._generators = weakref.WeakKeyDictionary()
        # Called when a random value is drawn before there is a life.
        self.on_early_draw: Callable[[], None] | None = None

    def start(self, seed: str) -> None:
        self._seed = seed
        self.on_early_draw = None
        for name in BASIC_DRAWS:
            delattr(random.Random, name)
        random.seed(self._bytes("random"))
        for generator, name in self._generators.items():
            real_seed(generator, self._bytes(name))
        # numpy's draws are not repeatable, but lives must not share its generator's state.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        os.register_at_fork(after_in_child=self._stop)

    def _stop(self) -> None:
        """A process that the agent forks must not repeat its parent's ids."""
        self._seed = None

    def _bytes(self, name: str) -> bytes:
        return hashlib.sha256(f"{self._seed} {name}".encode()).digest()[:16]

    def _next_name(self, purpose: str) -> str:
        series = f"{purpose} {calling_module()}"
        return f"{series} {next(self._counts[series])}"

    def watched(self, draw: Callable[..., Any]) -> Callable[..., Any]:
        def watched_draw(*args: Any, **keywords: Any) -> Any:
            if self.on_early_draw:
                self.on_early_draw()
            return draw(*args, **keywords)

        return watched_draw

    def shared(self, name: str, draw: Callable[..., Any]) -> Callable[..., Any]:
        """Keeps the imports of harmless packages away from the shared generator's method `draw`.

        One life imports such a package and the next has it preloaded. Both need the same series.
        """

        def shared_draw(*args: Any, **keywords: Any) -> Any:
            is_harmless = self._seed and calling_module().partition(".")[0] in HARMLESS
            if is_harmless and importing_package() in HARMLESS:
                return getattr(random.Random(os.urandom(16)), name)(*args, **keywords)
            return draw(*args, **keywords)

        return self.watched(shared_draw)

    def uuid4(self) -> uuid.UUID:
        drawn = self._bytes(self._next_name("uuid")) if self._seed else os.urandom(16)
        return uuid.UUID(bytes=drawn, version=4)

    def seed_generator(self, generator: random.Random, value: Any, version: int) -> None:
        self._generators.pop(generator, None)
        if value is None:
            name = self._next_name("generator")
            if self._seed:
                value = self._bytes(name)
            else:
                self._generators[generator] = name
        real_seed(generator, value, version)


DICE = Dice()


def calling_module() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in PLUMBING:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def install() -> None:
    """This must come before packages import these functions by name."""

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        DICE.seed_generator(self, a, version)

    replace_method(random.Random, "seed", seed)
    shared_generator = vars(random)["_inst"]
    for name in random.__all__:
        if method := getattr(shared_generator, name, None):
            replace_function(random, name, DICE.shared(name, method))
    for name in BASIC_DRAWS:
        replace_method(random.Random, name, DICE.watched(getattr(random.Random, name)))
    replace_function(random, "_urandom", DICE.watched(os.urandom))
    replace_function(os, "urandom", DICE.watched(os.urandom))
    replace_function(uuid, "uuid4", DICE.uuid4)
    # Without libuuid, `uuid1` is made of the date and `random`.
    vars(uuid)["_generate_time_safe"] = None


def salt_hashes(seed: str) -> dict[str, object]:
    """Makes `hash` of a text differ from life to life, as it does from process to process.

    A fork cannot change the real hash seed, and a key made with `hash` would outlive a crash. So
    each of the user's own modules gets a global of that name. Returns it for the main module.
    """

    def salted_hash(value: object, /) -> int:
        # A `__hash__` must agree with the real one. The frame in between is the stand-in's.
        if sys._getframe(2).f_code.co_name != "__hash__" and has_text(value):
            return hash((seed, value))
        return hash(value)

    names: dict[str, object] = {"hash": StandIn(builtins, "hash", salted_hash)}

    def create_module(self: SourceFileLoader, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        if is_own_file(self.path):
            vars(module).update(names)
        return module

    replace_method(SourceFileLoader, "create_module", create_module)
    return names


def has_text(value: object) -> bool:
    """Whether its hash may depend on the hash seed, as that of a number does not."""
    if isinstance(value, tuple | frozenset):
        return any(map(has_text, value))
    return not isinstance(value, int | float | complex | None)
