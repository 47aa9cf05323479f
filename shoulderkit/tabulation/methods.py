"""A paragraph for a paper's methods: what was run, in which versions, on whose masks, and what to cite."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.papers import PAPERS
from shoulderkit.tabulation.rows import model_version

Content = Mapping[str, Any]  # of result.json

_ORIGINS = {
    "predicted": "used as predicted",
    "edited": "corrected by a user",
    "confirmed": "checked by a user",
    "imported": "imported from elsewhere",
}


def methods(results: Sequence[Content]) -> str:
    """With numbered references beneath it."""
    versions = " and ".join(sorted({result["software"] for result in results}))
    models = sorted({(name, model_version(model)) for result in results for name, model in result["models"].items()})
    papers = list(dict.fromkeys(PAPERS[name] for name, _ in models if name in PAPERS))
    sentences = [f"Images were analysed with shoulderkit {versions} [1], which is research software."]
    for task in TASKS.values():
        if of_task := [result for result in results if result["task"] == task.name]:
            shoulders = sum(len(result["shoulders"]) for result in of_task)
            purpose = task.summary[0].lower() + task.summary[1:].rstrip(".")
            count = f"{shoulders} shoulder{'' if shoulders == 1 else 's'}"
            sentences.append(f'Its task "{task.name}" was run on {count}, to {purpose}{_origins(of_task)}.')
    for name, version in models:
        source = f", after the method of [{papers.index(PAPERS[name]) + 2}]" if name in PAPERS else ""
        sentences.append(f'The model "{name}" was version {version}{source}.')
    sentences.append("Values that could not be measured were left absent, and none was imputed.")
    references = [f"The SlicerShoulder contributors. SlicerShoulder (shoulderkit), version {versions}.", *papers]
    return "\n".join([" ".join(sentences), "", *(f"[{n}] {text}" for n, text in enumerate(references, 1))]) + "\n"


def _origins(results: Sequence[Content]) -> str:
    counts = Counter(segment["origin"] for result in results for segment in result.get("segments", {}).values())
    parts = [f"{counts[origin]} {words}" for origin, words in _ORIGINS.items() if counts[origin]]
    return f" (outlines: {', '.join(parts)})" if parts else ""
