"""Write docs/reference from the code's docstrings and tables: `python benchmarks/make_reference.py`."""

import argparse
import ast
import fnmatch
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import shoulderkit
from shoulderkit.cli.main import build_parser
from shoulderkit.flags import EVERY_NUMBER, FlagType
from shoulderkit.imaging.dicom import list_series
from shoulderkit.pipelines import TASKS, TASKS_BY_MODEL
from shoulderkit.pipelines.bones.definitions import OF_JOINT
from shoulderkit.result import Result
from shoulderkit.runtime.limits import MEANINGS
from shoulderkit.studies.batch.rows import COHORT_LONG_COLUMNS, FIRST_COLUMNS, LAST_COLUMNS
from shoulderkit.tabulation.columns import Column, result_columns
from shoulderkit.vocabulary import Definition

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "docs" / "reference"

# Under each heading stand the docstrings of these modules.
METHODS = {
    "Bones in CT": "pipelines/bones/{locate,plausibility,refine,cleaning} imaging/meshing",
    "The joint": "anatomy/{bone,template,glenoid,blade,fossa,premorbid,rim_loss,head,neck,shaft,hill_sachs,density} "
    "pipelines/stage/landmarks",
    "ArthroNet+": "pipelines/stage/predict",
    "Muscles": "pipelines/muscles/{fat,lateral_fit,given,radiomics,reference} pipelines/deltoid/parts",
    "Plans": "pipelines/plan/{glenoid_search,humeral,arm,motion}",
    "MRI": "pipelines/mri/{locate,resolve,fusion,checks,rim,registration}",
    "Radiographs": "pipelines/xray/{mask_landmarks,redaction,yolo}",
    "Reader study": "studies/study/scores stats/intervals",
    "Expert review": "studies/review/{cropping,differences,scores} stats/non_inferiority",
    "Labelling loop": "studies/annotate/{proposals,rounds,origins,patients}",
    "Training": "training/trainer pipelines/{bones,deltoid,stage,mri}/training/recipes "
    "pipelines/xray/training/projection",
    "Simulation": "simulation/{anatomy,atlas,presentations,shape_variation}",
    "Evaluation": "training/evaluation pipelines/mask_evaluation pipelines/{stage,mri,xray}/training/evaluation",
}
FORMATS = {
    "DICOM series": "pipelines/discovery imaging/dicom/{choice,stack} imaging/identity",
    "Masks": "imaging/{masks,terminology} imaging/dicom/{seg_reading,rtstruct}",
    "Tables": "tables",
    "The output folder": "commands/outputs",
    "DICOM exports": "imaging/dicom/{derived,seg_writing,sr_writing}",
    "Plans and parts": "pipelines/plan/{plans,result,catalogue}",
    "Batches": "studies/batch/{cohort,kept,edits}",
    "Labelling projects": "studies/annotate/{project,nnunet}",
    "Model folders": "runtime/{models,limits}",
}


def table(head: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def as_markdown(docstring: str | None) -> str:
    text, _, example = (docstring or "").partition("Example:\n")
    code, *rest = re.split(r"\n\n(?=\S)", example, maxsplit=1)
    fenced = [f"```python\n{textwrap.dedent(code).strip()}\n```"] if code else []
    return "\n\n".join(part.strip() for part in (text, *fenced, *rest))


def module_docstring(module: str) -> str:
    return as_markdown(ast.get_docstring(ast.parse((ROOT / "shoulderkit" / f"{module}.py").read_bytes())))


def sections(headings: dict[str, str]) -> Iterator[str]:
    for heading, patterns in headings.items():
        yield f"## {heading}"
        for before, names, after in re.findall(r"([\w/]+)(?:\{(.*?)\})?(\S*)", patterns):
            for module in (before + name + after for name in names.split(",")):
                yield f"### `{module}`"
                yield module_docstring(module)


def command_sections(parser: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    for group in groups:
        for choice in group._choices_actions:
            yield from command_sections(group.choices[choice.dest], choice.help or "")
    if not groups:
        yield f"## {parser.prog.removeprefix('shoulderkit ')}"
        yield parser.description or summary
        rows = [(f"`{usage(action)}`", action.help or "") for action in parser._actions if action.dest != "help"]
        if rows:
            yield table(["argument", "meaning"], rows)


def usage(action: argparse.Action) -> str:
    value = action.metavar or ("|".join(map(str, action.choices)) if action.choices else action.dest.upper())
    return " ".join([*action.option_strings[-1:], *([] if action.nargs == 0 else [str(value)])]).replace("|", " / ")


def commands() -> Iterator[str]:
    parser = build_parser()
    yield f"Each follows `shoulderkit`, and `--help` prints the same. {parser.epilog}"
    yield from command_sections(parser, "")


def function(name: str, call: Callable) -> Iterator[str]:
    plain = [
        one.replace(annotation=one.empty, default=... if inspect.isfunction(one.default) else one.default)
        for one in inspect.signature(call).parameters.values()
        if one.name != "self"
    ]
    yield f"### {name}"
    yield f"`{name}{inspect.Signature(plain)}`".replace("Ellipsis", "...")
    yield as_markdown(inspect.getdoc(call))


def python() -> Iterator[str]:
    yield as_markdown(shoulderkit.__doc__)
    yield "See also [the options](commands.md) and [the example notebook](../../examples/shoulderkit.ipynb)."
    public = {name: getattr(shoulderkit, name) for name in shoulderkit.__all__}
    yield "## Commands"
    for name, call in public.items():
        yield from function(name, call) if callable(call) else ()
    yield "## Results"
    yield as_markdown(inspect.getdoc(Result))
    for name in ("rows", "long_rows", "to_nibabel", "to_simpleitk", "to_json", "methods"):
        yield from function(f"Result.{name}", getattr(Result, name))
    yield "## Reading scans"
    yield "`shoulderkit.imaging.read.read_scan(path)` reads any scan, as the commands do."
    yield from function("list_series", list_series)
    for group, module in public.items():
        if not callable(module):
            yield f"## Steps of `{group}`"
            for step in module.__all__:
                yield from function(f"{group}.{step}", getattr(module, step))


def meaning(definition: Definition) -> str:
    signs = "Negative is {}, and positive {}.".format(*definition.directions) if definition.directions else ""
    least = f"Under {definition.smallest:g} it cannot be told from none." if definition.smallest else ""
    method = f"{definition.label}: {definition.method.rstrip('.')}."
    return " ".join(filter(None, (method, definition.detail, signs, least)))


def measurements() -> Iterator[str]:
    yield (
        "Every number and grade, by its name in `result.json`. [Methods](methods.md) says how each part is found. "
        "Limits without a named source are ours, and are not clinically validated. A number is marked as unusual "
        "beyond two standard deviations of its published mean."
    )
    for task in TASKS.values():
        words = task.vocabulary
        yield f"## `{task.name}`"
        rows = [(f"`{name}`", one.unit, meaning(one), one.normal) for name, one in words.numbers.items()]
        yield table(["number", "unit", "definition", "published"], rows)
        grades = [(f"`{name}`", meaning(one)) for name, one in {**words.grades, **words.baselines}.items()]
        if grades := grades + [(f"`{name}`", limits) for name, limits in words.bands.items()]:
            yield table(["grade", "rule"], grades)
        if words.landmarks:
            rows = [
                (f"`{name}`", label, quoted(number for number, one in words.numbers.items() if name in one.rests_on))
                for name, label in words.landmarks.items()
            ]
            yield table(["landmark", "label", "moves"], rows)
        if words.sources:
            yield f"Sources: {words.sources}"


def bearing(flag: FlagType, names: Sequence[str]) -> str:
    if flag.bears_on == EVERY_NUMBER:
        return "all"
    patterns = [pattern for pattern in flag.bears_on if fnmatch.filter(names, pattern)]
    if set(OF_JOINT) <= set(patterns):
        return ", ".join(filter(None, [quoted(one for one in patterns if one not in OF_JOINT), "the joint"]))
    return quoted(patterns)


def flags() -> Iterator[str]:
    yield (
        "A flag says what to check before trusting a number. In `result.json`, each measurement and grade lists the "
        "codes that bear on it. Match codes: sentences may be reworded. A routine flag (†) is true of most scans. It "
        "is shown only beside its numbers, and is a note if none of them is given. Each flag stands under the first "
        f'task that can raise it. "The joint" stands for {quoted(OF_JOINT)}.'
    )
    listed = set()
    for task in TASKS.values():
        rows = []
        for flag in (flag for flag in task.vocabulary.flags if flag.code not in listed):
            raisers = [other for other in TASKS.values() if flag in other.vocabulary.flags]
            names = [name for other in raisers for name in (*other.vocabulary.numbers, *other.vocabulary.grades)]
            sentence = re.sub(r"\{.*?\}", "…", flag.sentence)
            others = ", ".join(other.name for other in raisers[1:])
            rows.append((f"`{flag.code}`{' †' * flag.routine}", sentence, flag.trigger, bearing(flag, names), others))
            listed.add(flag.code)
        yield f"## `{task.name}`"
        yield table(["code", "sentence", "test", "bears on", "also from"], rows)


def column_table(columns: Iterable[Column]) -> str:
    return table(["column", "type", "meaning"], [(f"`{one.column}`", one.type, one.description) for one in columns])


def columns() -> Iterator[str]:
    yield module_docstring("tabulation/columns")
    yield "## results.csv"
    yield "Every batch has these, and those of its tasks' [measurements](measurements.md) and [flags](flags.md)."
    yield column_table([*FIRST_COLUMNS, *result_columns([]), *LAST_COLUMNS])
    common = {column.column for column in result_columns([])}
    for task in TASKS:
        own = [one.column for one in result_columns([task]) if one.type != "flag" and one.column not in common]
        yield f"**`{task}`** adds {quoted(own)}."
    yield "## results_long.csv"
    yield column_table(COHORT_LONG_COLUMNS)


def methods() -> Iterator[str]:
    yield "How each step works, from the modules that do it."
    yield from sections(METHODS)
    yield "## Recipes"
    rows = [
        (f"`{model}`", f"`{name}`", f"`{network}`", recipe.patch, recipe.steps, recipe.batch, recipe.rate)
        for model, task in TASKS_BY_MODEL.items()
        for name, networks in task.part("training.recipes:RECIPES").items()
        for network, recipe in networks.items()
    ]
    yield table(["model", "recipe", "network", "patch", "steps", "batch", "rate"], rows)


def formats() -> Iterator[str]:
    yield "The details behind [inputs](../inputs.md) and [outputs](../outputs.md), from the modules that handle them."
    yield from sections(FORMATS)
    yield table(["limit", "decides"], [(quoted(names), text) for names, text in MEANINGS.items()])


_PAGES = {
    "commands": ("Commands", commands),
    "python": ("From Python", python),
    "measurements": ("Measurements", measurements),
    "flags": ("Flags", flags),
    "columns": ("Columns of a batch's tables", columns),
    "methods": ("Methods", methods),
    "formats": ("Formats", formats),
}


def pages() -> dict[Path, str]:
    notice = "<!-- benchmarks/make_reference.py writes this page. -->"
    return {
        FOLDER / f"{name}.md": "\n\n".join([f"# {title}", notice, *filter(None, blocks())]) + "\n"
        for name, (title, blocks) in _PAGES.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
