"""The manual's generated pages are current, and its commands and snippets work on the demo cases."""

import shlex
import shutil

import pytest
from manual import PAGES, blocks, is_for_slicer, write_files

from benchmarks.make_reference import pages
from shoulderkit.cli.main import build_parser, main

COMMANDS = [shlex.split(line, comments=True)[1:] for block in blocks("") for line in block.splitlines()]
# The others need a cohort, answers or hours, and run in their own tests.
ON_ONE_SCAN = [words for words in COMMANDS if {"CT", "M", "IMG", "MRI", "D:/", "READINGS.csv"} & set(words)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("manual"))


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))


def test_the_reference_is_current():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run benchmarks/make_reference.py"


def test_the_manual_is_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) < 14_000


def test_every_command_is_understood():
    assert len(COMMANDS) > 40
    for words in COMMANDS:
        assert callable(build_parser().parse_args(words).run)


@pytest.mark.parametrize("words", ON_ONE_SCAN, ids=" ".join)
def test_a_command_on_one_scan_runs(folder, words):
    names = {"CT": "ct.nii.gz", "M": "corrected.seg.nrrd", "IMG": "shoulder.png", "MRI": "mri.nii.gz", "D:/": "CD"}
    if words[0] == "export":
        assert main(["segment", "CD", "--mask", names["M"], "-o", "OUT", "--no-report"]) == 0
    quick = ["--no-report"] if words[0] not in ("export", "evaluate") else []
    assert main([*(names.get(word, word) for word in words), *quick]) == 0


def test_the_librarys_snippets_run(folder):
    snippets = [block for block in blocks("python", with_reference=True) if not is_for_slicer(block)]
    assert len(snippets) > 5
    names = {}
    for snippet in snippets:
        exec(snippet.replace("D:/", "CD"), names)
    assert names["table"]["bmi"].tolist() == [27.5]
