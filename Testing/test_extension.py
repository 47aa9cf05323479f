import json
import re
import tomllib
from pathlib import Path

from shoulderkit.worker.packages import name_of

ROOT = Path(__file__).resolve().parents[1]


def test_the_build_lists_every_module_and_every_file_of_each():
    top = (ROOT / "CMakeLists.txt").read_text()
    modules = [path.parent for path in ROOT.glob("*/*.py") if path.stem == path.parent.name]
    assert modules and sorted(re.findall(r"add_subdirectory\((\w+)\)", top)) == sorted(one.name for one in modules)
    for module in modules:
        listed = (module / "CMakeLists.txt").read_text().split()
        files = [path for path in module.rglob("*.*") if path.suffix not in (".pyc", ".txt")]
        assert all(path.relative_to(module).as_posix() in listed for path in files)


def test_the_catalog_entry_is_named_after_the_project():
    name = re.search(r"^project\((\w+)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)[1]
    assert not name.startswith("Slicer")
    assert {"$schema", "category", "scm_url"} <= json.loads((ROOT / f"{name}.json").read_text()).keys()


def test_the_modules_share_one_folder_without_a_clash_and_the_library_is_whole():
    installed = [path.relative_to(path.parents[2]) for path in ROOT.glob("*/Resources/*/*.*")]
    assert installed and len(set(installed)) == len(installed)
    top = (ROOT / "CMakeLists.txt").read_text()
    left_out = re.search(r'EXCLUDE REGEX "(.*)"', top)[1].replace("\\\\", "\\")
    files = [path.relative_to(ROOT).as_posix() for path in (ROOT / "shoulderkit").rglob("*.*")]
    assert {name.rpartition(".")[2] for name in files if re.search(left_out, name)} <= {"pyc", "DS_Store"}
    assert "shoulderkit/*)" in top and "${library_files} pyproject.toml LICENSE)" in top


def test_the_manual_downloads_every_wheel_that_slicer_lacks():
    listed = re.search(r"pip download -d wheels (.*)", (ROOT / "docs" / "install.md").read_text("utf-8"))[1].split()
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert set(listed) == set(map(name_of, wanted)) - {"highdicom", "numpy", "pillow", "pydicom", "scipy", "vtk"}
