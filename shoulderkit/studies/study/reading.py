"""A reader's way through a pack in Slicer. page.js does the same in a browser."""

import time
from collections import defaultdict
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.surface import Surface
from shoulderkit.records import from_json
from shoulderkit.studies.answers import Answers
from shoulderkit.studies.packs import Pack
from shoulderkit.studies.study.bones import decode_bones
from shoulderkit.studies.study.questions import Question

PAUSE_SECONDS = 1.0  # before a new case takes an answer, so that a second tap or key press gives it none


class Reading:
    """`place` counts from 0, and is the number of cases on the closing screen."""

    def __init__(self, pack: Path | str, store: Path) -> None:
        self.pack = Pack(pack, "study")
        self.answers, self.codes = Answers(store, self.pack.id), self.pack.codes
        with self.pack.refusing_damage():
            self.questions = from_json(list[Question], self.pack.manifest["questions"])
            texts = [text for question in self.questions for text in (question.name, question.text, *question.choices)]
            fewest = min(len(question.choices) for question in self.questions)
            if fewest < 2 or not all(isinstance(text, str) for text in texts):
                raise ValueError
        self.bones: dict[str, Surface] = {}
        self.place, self._since = len(self.codes), time.monotonic()
        self.question: int | None = 0  # that a digit answers. In a case that is answered, the reader must mark one.
        self._unrecorded: dict[int, float] = defaultdict(float)  # by place: the seconds shown since its last answer

    def given(self, place: int) -> dict[str, str]:
        """The answers to the case at that place, by question."""
        answers = self.answers.latest.get(self.codes[place], {}).get("answers", {})
        return {question.name: answers[question.name] for question in self.questions if question.name in answers}

    def unanswered(self) -> list[int]:
        return [place for place in range(len(self.codes)) if len(self.given(place)) < len(self.questions)]

    def resume(self) -> None:
        self.go(next(iter(self.unanswered()), len(self.codes)))

    def go(self, place: int) -> None:
        """If the case cannot be read, the reader stays where they are."""
        place = min(max(place, 0), len(self.codes))
        self.bones = decode_bones(self.pack.blob(self.codes[place])) if place < len(self.codes) else {}
        self._count_time()
        self.place = place
        self.question = self._open_question() if self.bones and len(self.questions) > 1 else 0

    def mark_question(self, step: int) -> None:
        """The next one with 1, and the one before with -1."""
        start = self.question if self.question is not None else -1 if step > 0 else 0
        self.question = (start + step) % len(self.questions)

    def answer(self, choice: int, question: int | None = None) -> None:
        """Store it, and only then go on to the next open question or case. Changing an answer goes nowhere."""
        if (question := self.question if question is None else question) is None:
            raise RefusedInput(
                "This case is answered. To change an answer, press it, or mark its question with ↑ and ↓."
            )
        asked, code, was_open = self.questions[question], self.codes[self.place], self._open_question() is not None
        if choice >= len(asked.choices):
            return
        self._count_time()
        seconds = self.answers.latest.get(code, {}).get("seconds", 0) + self._unrecorded[self.place]
        answers = self.given(self.place) | {asked.name: asked.choices[choice]}
        self.answers.record(code, [asked.name], answers=answers, seconds=round(seconds, 2))
        del self._unrecorded[self.place]
        self.question = self._open_question() if was_open else question
        if self.question is None:
            self.go(next((place for place in self.unanswered() if place > self.place), len(self.codes)))

    def _open_question(self) -> int | None:
        answers = self.given(self.place)
        return next((n for n, question in enumerate(self.questions) if question.name not in answers), None)

    def _count_time(self) -> None:
        earlier, self._since = self._since, time.monotonic()
        self._unrecorded[self.place] += self._since - earlier
