"""Makes a pytest test of each scenario and repro file that the configuration names."""

import glob
import shlex
from collections.abc import Iterator
from pathlib import Path

import pytest

from ._command import UsageError
from ._run import names_an_agent, replay_with_arguments, run_with_arguments

FILES = pytest.StashKey[set[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("dryworld_files", "Globs of the scenario and repro files to test", type="args")
    parser.addini("dryworld_agent", "The agent, if not the project's, like: -- python agent.py")
    parser.addini("dryworld_run_flags", "Flags for scenarios only, like: --runs 20")
    parser.addini(
        "dryworld_preload", "Preload a Python program in dryworld_agent", type="bool", default=False
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "dryworld: a scenario or a repro file")
    files = config.stash[FILES] = set()
    patterns, agent = config.getini("dryworld_files"), config.getini("dryworld_agent")
    if not patterns and (agent or config.getini("dryworld_run_flags")):
        raise pytest.UsageError("Set dryworld_files too, or dryworld would test nothing.")
    if agent and not agent.startswith("-"):
        raise pytest.UsageError(f"A program comes after `--`: dryworld_agent = -- {agent}")
    for pattern in patterns:
        found = glob.glob(pattern, root_dir=config_folder(config), recursive=True)
        paths = {path for name in found if (path := config_folder(config) / name).is_file()}
        if not paths:
            raise pytest.UsageError(f"dryworld_files: no file matches {pattern}. Mend or drop it.")
        files.update(path.resolve() for path in paths)
    if config.args_source != pytest.Config.ArgsSource.ARGS:
        searched = [(config.invocation_params.dir / name).resolve() for name in config.args]
        outside = (path for path in files if not any(map(path.is_relative_to, searched)))
        config.args.extend(sorted(map(str, outside)))


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Makes pytest enter each folder that holds a configured file.

    It would skip one such as `.dryworld`, and the files there would go untested with no warning.
    """
    files = config.stash[FILES]
    if files and collection_path.is_dir():
        folder = collection_path.resolve()
        return False if any(path.is_relative_to(folder) for path in files) else None
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    files = parent.config.stash[FILES]
    if files and file_path.resolve() in files:
        return DryworldFile.from_parent(parent, path=file_path)
    return None


def config_folder(config: pytest.Config) -> Path:
    return config.inipath.parent if config.inipath else config.rootpath


def can_preload(words: list[str]) -> bool:
    """Whether they name a Python program, and do not already say how it is started."""
    if "--" not in words[:-1]:
        return False
    end = words.index("--")
    flags = {word.split("=")[0] for word in words[:end]}
    is_python = Path(words[end + 1]).name.startswith("python")
    return is_python and flags.isdisjoint({"--preload", "--warm", "--url"})


class DryworldFile(pytest.File):
    """A scenario or repro file, which pytest collects as one test."""

    def collect(self) -> Iterator[pytest.Item]:
        name = "replay" if self.path.suffix == ".repro" else "run"
        item = DryworldItem.from_parent(self, name=name)
        item.add_marker("dryworld")
        yield item


class DryworldItem(pytest.Item):
    """The test that runs a scenario, or replays a repro file, with the configured agent."""

    def runtest(self) -> None:
        agent = shlex.split(self.config.getini("dryworld_agent"))
        folder = str(config_folder(self.config))
        try:
            if self.name == "replay":
                # With no agent it would judge the recording, and say nothing of today's code.
                project = [] if names_an_agent(agent) else ["--project"]
                result = replay_with_arguments([str(self.path), *project, *agent], folder)
            else:
                flags = shlex.split(self.config.getini("dryworld_run_flags"))
                if self.config.getini("dryworld_preload") and can_preload([*flags, *agent]):
                    flags.append("--preload")
                result = run_with_arguments([str(self.path), *flags, *agent], folder)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not result:
            pytest.fail(str(result), pytrace=False)
        result.check()  # A pass may still warn.

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"dryworld {self.name} {self.path.name}"
