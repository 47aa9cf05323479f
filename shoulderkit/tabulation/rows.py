"""One shoulder's results, of one task or of several, as rows of the wide and of the long table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.acquisition import INTRAVENOUS, NO_CONTRAST, Acquisition
from shoulderkit.structures import split_name
from shoulderkit.tabulation.quantities import Quantity, feature, quantities, unlisted

OK, PARTIAL, ABSENT, FAILED = "ok", "partial", "absent", "failed"
_NO_BAND = "the limits of its bands are not known to hold for this image"


@dataclass(frozen=True)
class Value:
    quantity: Quantity
    status: str
    content: Any = None  # a number, or a grade's class
    flags: tuple[str, ...] = ()  # the codes of those that bear on it
    reason: str | None = None  # why it has no content

    @property
    def column(self) -> str:
        return self.quantity.partial_column if self.status == PARTIAL else self.quantity.column


@dataclass
class ShoulderRow:
    case: str | None
    side: str | None
    image: str | None  # its kind
    tasks: list[str] = field(default_factory=list)  # those that gave this shoulder
    values: dict[str, Value] = field(default_factory=dict)  # by their quantity's key
    missing: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)  # each sentence's code
    origins: dict[str, str] = field(default_factory=dict)  # by structure
    notes: list[str] = field(default_factory=list)
    software: str | None = None
    models: dict[str, Mapping[str, str]] = field(default_factory=dict)
    acquisition: dict[str, Any] = field(default_factory=lambda: dict(vars(Acquisition())))

    def add(self, content: Mapping[str, Any], acquisition: Acquisition) -> None:
        """`content` is that of result.json. Where tasks measure the same thing, the first one's value stands."""
        task, shoulder = content["task"], content["shoulders"][self.side]
        self.tasks.append(task)
        for value in _values(task, shoulder):
            self._put(value)
        baselines = TASKS[task].vocabulary.baselines
        self.missing |= {name: reason for name, reason in shoulder["missing"].items() if name not in baselines}
        self.flags |= dict(zip(shoulder["flags"], shoulder["flag_codes"], strict=True))
        for name, segment in content.get("segments", {}).items():
            structure, side = split_name(name)
            if side in (None, self.side):
                self.origins.setdefault(structure, segment["origin"])
        self.notes = list(dict.fromkeys(self.notes + content["notes"]))
        self.software, self.models = content["software"], content["models"] | self.models
        for name, fact in vars(acquisition).items():
            if self.acquisition[name] is None or (self.acquisition[name], fact) == (NO_CONTRAST, INTRAVENOUS):
                self.acquisition[name] = fact

    def add_failure(self, task: str, reason: str) -> None:
        for quantity in quantities(task):
            self._put(Value(quantity, FAILED, reason=reason))

    def _put(self, value: Value) -> None:
        earlier = self.values.get(value.quantity.key)
        if earlier is None or (earlier.content is None and value.content is not None):
            self.values[value.quantity.key] = value

    def cells(self) -> dict[str, Any]:
        """By column of the wide table. A flag that none of its tasks looks for has no cell, nor has an absent value."""
        present = [value for value in self.values.values() if value.content is not None]
        looked_for = [flag.code for task in self.tasks for flag in TASKS[task].vocabulary.flags]
        return {
            "case": self.case,
            "side": self.side,
            "origin": by_name(self.origins, len(self.origins)),
            **self.acquisition,
            **{value.column: value.content for value in present},
            **{f"flag_{code}": 0 for code in looked_for},
            **{f"flag_{code}": 1 for code in self.flags.values()},
            "flags": "; ".join(self.flags),
            "flag_codes": " ".join(dict.fromkeys(self.flags.values())),
            "partial": " ".join(value.quantity.column for value in present if value.status == PARTIAL),
            "missing": "; ".join(f"{name}: {reason}" for name, reason in self.missing.items()),
            "notes": " ".join(self.notes),
            "image": self.image,
            "software_version": self.software,
            **{f"model_{name}": model_version(model) for name, model in self.models.items()},
        }

    def long_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "case": self.case,
                "side": self.side,
                "name": key,
                "value": value.content if value.status == OK and not value.quantity.is_class else None,
                "unit": value.quantity.definition.unit,
                "status": value.status,
                "flags": " ".join(value.flags),
                "grade": value.content if value.status == OK and value.quantity.is_class else None,
                "partial_value": value.content if value.status == PARTIAL and not value.quantity.is_class else None,
                "reason": value.reason,
                "image": self.image,
            }
            for key, value in self.values.items()
        ]


def _values(task: str, shoulder: Mapping[str, Any]) -> Iterator[Value]:
    words = TASKS[task].vocabulary
    for quantity in (*quantities(task), *unlisted(task, shoulder)):
        if entry := shoulder["grades" if quantity.is_class else "measurements"].get(quantity.name):
            yield Value(quantity, PARTIAL if words.is_partial(entry) else OK, entry["value"], tuple(entry["flags"]))
        elif quantity.name in shoulder["missing"]:
            yield Value(quantity, ABSENT, reason=shoulder["missing"][quantity.name])
        elif quantity.is_class and quantity.name in words.bands:
            yield Value(quantity, ABSENT, reason=_NO_BAND)
    cuts = tuple(flag.code for flag in words.flags if flag.partial and flag.code in shoulder["flag_codes"])
    for tag, number in shoulder.get("features", {}).items():
        yield Value(feature(task, tag), PARTIAL if cuts else OK, number, cuts)


def model_version(model: Mapping[str, str]) -> str:
    """A site's own model may have any version, or none, so the checksum goes with it."""
    return f"{model['version']} (sha256 {model['sha256'][:12]})".strip()


def by_name(texts: Mapping[str, str], total: int) -> str:
    """Each text once, after the names that have it, unless all `total` of them do."""
    owners = {text: [name for name in texts if texts[name] == text] for text in texts.values()}
    return "; ".join(text if len(names) == total else f"{', '.join(names)}: {text}" for text, names in owners.items())
