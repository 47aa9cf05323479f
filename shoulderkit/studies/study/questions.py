"""What readers are asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.grades import CLASSES
from shoulderkit.errors import RefusedInput
from shoulderkit.studies.names import folded
from shoulderkit.tables import column_name, is_blank

_TEXTS = {
    "implant": "Which implant would you choose?",
    "osteophytes": "How large are the humeral osteophytes?",
    "joint_space": "How is the joint space?",
    "alignment": "How is the head aligned?",
}
DEFINITIONS = {  # as a reader's pack gives them
    "implant": "Anatomic: an anatomic total shoulder replacement. Reverse: a reverse one. "
    "Choose as if this shoulder were to be replaced, and the bones were all that you knew.",
    "osteophytes": "The largest on the margin of the humeral head. "
    f"Small: under {limit.MEDIUM_OSTEOPHYTE:g} mm, or none. "
    f"Medium: {limit.MEDIUM_OSTEOPHYTE:g} to {limit.LARGE_OSTEOPHYTE:g} mm. Large: over that (Samilson and Prieto).",
    "joint_space": "The gap between the head and the glenoid. Physiological: as in a healthy joint. "
    "Narrowed: less, but still open. Non-detectable: the bones touch.",
    "alignment": "Concentric: the head is centred on the glenoid. Eccentric: it is shifted back, forward or up.",
    "confidence": "Of your answers to this case, in five steps from guessing to certain.",
}
_KEYS = 9


@dataclass(frozen=True)
class Question:
    name: str  # also the column of a table that holds the reference
    text: str
    choices: tuple[str, ...]

    def choice(self, cell: str, subject: str) -> str | None:
        """The choice that a cell spells, or None for a blank. `subject` starts the refusal."""
        choice = next((choice for choice in self.choices if spelling(choice) == spelling(cell)), None)
        if choice is None and not is_blank(cell):
            raise RefusedInput(f"{subject} is {cell!r}, which is none of the classes ({', '.join(self.choices)}).")
        return choice


STANDARD = {name: Question(name, text, tuple(CLASSES[name])) for name, text in _TEXTS.items()}
CONFIDENCE = Question("confidence", "How sure are you?", ("guessing", "unsure", "fairly sure", "sure", "certain"))


def spelling(cell: str) -> str:
    """Spaces, hyphens and underscores between words are all one; a sign at either end stays."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", folded(cell))


def parse_questions(texts: Sequence[str]) -> list[Question]:
    """Each is a standard question's name, or `Column=first,second,...` for one of the coordinator's own."""
    questions = []
    for text in texts:
        title, _, listed = (part.strip() for part in text.partition("="))
        choices = tuple(filter(None, map(str.strip, listed.split(","))))
        if not choices and column_name(title) in STANDARD:
            questions.append(STANDARD[column_name(title)])
        elif title and 2 <= len(set(map(spelling, choices))) == len(choices) <= _KEYS:
            questions.append(Question(column_name(title), title, choices))
        else:
            raise RefusedInput(
                f"A question is one of {', '.join(STANDARD)}, or a column with 2 to {_KEYS} different choices "
                f"(as in cuff=intact,torn), not {text!r}."
            )
    names = [question.name for question in (*questions, CONFIDENCE)]
    if not questions or len(set(names)) < len(names):
        raise RefusedInput("Give at least one question, each once, and none called confidence.")
    return questions
