"""Installs the programs that software.toml lists, each once."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from platformdirs import user_cache_path

FOLDER = Path(os.environ.get("EMRLENS_LAB_SOFTWARE") or user_cache_path("emrlens-lab"))
PROGRAMS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("software.toml").read_text())


def is_installed(name: str) -> bool:
    receipt = FOLDER / f"{name}.installed"
    return receipt.exists() and receipt.read_text() == repr(PROGRAMS[name])


def install(names: Iterable[str]) -> None:
    for name in names:
        if is_installed(name):
            continue
        print(f"Installing {name} in {FOLDER}.", file=sys.stderr)
        program, target = PROGRAMS[name], FOLDER / name
        shutil.rmtree(target, ignore_errors=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=FOLDER) as scratch:
            if "maven" in program:
                _fetch_jars(program["maven"], program.get("without", ()), Path(scratch), target)
            if "jars" in program:
                _fetch_jars(program["jars"], ["*:*"], Path(scratch), target)
            if "pip" in program:
                _run_pip("install", "--no-deps", "--no-compile", "--target", scratch, program["pip"])
                Path(scratch, program["keep"]).rename(target)
            if "venv" in program:
                subprocess.run([sys.executable, "-m", "venv", "--without-pip", target], check=True)
                _run_pip("--python", str(target / "bin/python"), "install", "--no-compile", *program["venv"])
        (FOLDER / f"{name}.installed").write_text(repr(program))


def _run_pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def _fetch_jars(coordinates: Iterable[str], excluded: Iterable[str], scratch: Path, target: Path) -> None:
    exclusions = "".join(f"<exclusion>{_to_xml(coordinate)}</exclusion>" for coordinate in excluded)
    dependencies = "".join(
        f"<dependency>{_to_xml(coordinate)}<exclusions>{exclusions}</exclusions></dependency>"
        for coordinate in coordinates
    )
    project = f"<modelVersion>4.0.0</modelVersion>{_to_xml('lab:lab:1')}<dependencies>{dependencies}</dependencies>"
    (scratch / "pom.xml").write_text(f"<project>{project}</project>")
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
    options = ["--batch-mode", "--quiet", "-DincludeScope=runtime", f"-DoutputDirectory={target}"]
    subprocess.run(["mvn", *options, goal], cwd=scratch, check=True)


def _to_xml(coordinate: str) -> str:
    parts = zip(("groupId", "artifactId", "version"), coordinate.split(":"), strict=False)
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in parts)
