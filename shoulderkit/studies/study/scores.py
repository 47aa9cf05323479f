"""Every figure of a reader study, for one question. A missing answer is not a wrong one.

In statistics.json, what is undefined is `null`, with a `reason`.

- `readers` and `model` have the accuracy; precision, recall and F1 by class, macro and weighted; Cohen's κ; the
  confusion matrix, with the reference in rows; and `repeats`, a reader's agreement with themselves.
- `all_readers`, `by_hospital` and `by_seniority` are means over readers, with Fleiss' κ within the group.
- `fleiss_kappa` and `fleiss` are on the cases that every reader answered, without a reader who answered none.
- `cases` has each one's votes and their entropy in bits, and `mean_entropy` the mean.
- In `majority`, a tie between m classes earns 1/m if the reference is among them. It is also given without the ties.
- `consensus` is a logistic regression on the answers, held out by patient in 5 stratified folds and 10 shuffles.
  In-sample, ten coin-tossing readers would reach about 0.63.
- `model.against_majority` and `model.against_readers` are McNemar's exact test without tied majorities, with Holm's
  correction over the readers. A patient counts once, for whoever got more of their shoulders right.
- `other_questions` has all of these for each further question.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations, compress

import numpy as np
from scipy import stats

from shoulderkit.stats.classification import classification_scores, cohen_kappa, mcnemar
from shoulderkit.stats.intervals import Figures, bootstrap_interval, mean_ratio, proportion, wilson_interval
from shoulderkit.stats.readers import fleiss, holm, logistic_consensus
from shoulderkit.studies.study.questions import CONFIDENCE
from shoulderkit.studies.study.responses import Reader, Responses

TIE = "tie"
_Answers = Mapping[str, str]  # by case


def score(responses: Responses) -> Figures:
    """The order of the tables' rows changes no figure."""
    return _Scoring(responses).figures()


class _Scoring:
    """Marks are answers as booleans, with a row for each case and a column for each class."""

    def __init__(self, responses: Responses) -> None:
        self.responses, self.classes = responses, list(responses.question.choices)
        self.cases = sorted(responses.reference)
        self.reference = [responses.reference[case] for case in self.cases]
        self.patients = [responses.patients[case] for case in self.cases]
        self.truth = self.one_hot(responses.reference)
        self.readers = {name: reader for name, reader in sorted(responses.readers.items()) if reader.answers}
        self.marks = {name: self.one_hot(reader.answers) for name, reader in self.readers.items()}
        self.votes = np.sum(list(self.marks.values()), axis=0)
        self.leading = (self.votes == self.votes.max(axis=1, keepdims=True)) & (self.votes > 0)
        self.decided = {
            case: self.classes[leaders.argmax()]
            for case, leaders in zip(self.cases, self.leading, strict=True)
            if leaders.sum() == 1
        }

    def one_hot(self, answers: _Answers) -> np.ndarray:
        return np.array([[answers.get(case) == name for name in self.classes] for case in self.cases])

    def listed(self, answers: _Answers) -> list[str | None]:
        return [answers.get(case) for case in self.cases]

    def figures(self) -> Figures:
        readers = {name: self.reader(reader) for name, reader in sorted(self.responses.readers.items())}
        everyone = self.group(list(self.readers), readers)
        cases = {case: self.case(row) for row, case in enumerate(self.cases)}
        entropies = [case["entropy"] for case in cases.values() if case["entropy"] is not None]
        return {
            "question": self.responses.question.text,
            "classes": self.classes,
            "n_cases": len(self.cases),
            "n_readers": len(self.readers),
            "missing_answers": len(self.cases) * len(readers) - int(self.votes.sum()),
            "fleiss_kappa": everyone["fleiss"]["kappa"],
            "fleiss": everyone["fleiss"],
            "mean_entropy": float(np.mean(entropies)),
            "unanimous_cases": int(((self.votes > 0).sum(axis=1) == 1)[self.votes.sum(axis=1) > 1].sum()),
            "readers": readers,
            "all_readers": everyone,
            "by_hospital": self.groups("hospital", readers),
            "by_seniority": self.groups("seniority", readers),
            "by_confidence": self.by_confidence(),
            "reader_pairs": [
                {"readers": [first, second]} | self.agreement(self.readers[first].answers, self.readers[second].answers)
                for first, second in combinations(self.readers, 2)
            ],
            "majority": self.majority(),
            "consensus": self.consensus(),
            "model": self.model(),
            "cases": cases,
        }

    def scores(self, answers: _Answers) -> Figures:
        scores = classification_scores(self.reference, self.listed(answers), self.classes, self.patients)
        del scores["accuracy_of_all"]
        if not scores["n"]:
            return scores
        if not self.responses.ordered:
            scores |= dict.fromkeys(["linear_kappa", "quadratic_kappa"])
            scores["weighted_kappa_reason"] = "the order of the classes is unknown; give it with --classes"
        marks = self.one_hot(answers)
        present = self.truth & marks.any(axis=1, keepdims=True)
        f1_terms = np.hstack([2 * (marks & present), marks.astype(int) + present])
        return scores | bootstrap_interval(mean_ratio, f1_terms, self.patients, "macro_f1_")

    def agreement(self, first: _Answers, second: _Answers) -> Figures:
        shared = [case for case in self.cases if case in first and case in second]
        if not shared:
            return {"n": 0, "same": None, "kappa": None, "reason": "no case was answered"}
        kappa = cohen_kappa([first[case] for case in shared], [second[case] for case in shared], self.classes)
        same = sum(first[case] == second[case] for case in shared) / len(shared)
        reason = {"reason": "every answer is the same class"} if kappa is None else {}
        return {"n": len(shared), "same": same, "kappa": kappa, **reason}

    def reader(self, reader: Reader) -> Figures:
        return self.scores(reader.answers) | {
            "hospital": reader.hospital or None,
            "seniority": reader.seniority or None,
            "median_seconds": float(np.median(list(reader.seconds.values()))) if reader.seconds else None,
            "repeats": self.agreement(reader.answers, reader.repeated) if reader.repeated else None,
        }

    def accuracy_terms(self, marks: list[np.ndarray]) -> np.ndarray:
        """For `mean_ratio`: whether each reader was right, then whether each answered."""
        return np.hstack([np.any(marks & self.truth, axis=2).T, np.any(marks, axis=2).T])

    def accuracy_interval(self, accuracy: float, marks: list[np.ndarray]) -> Figures:
        """Of the readers' mean. Where they are right and wrong together it is one reader's, which is Wilson's."""
        terms = self.accuracy_terms(marks)
        right, answered = (half.sum(axis=1) for half in np.hsplit(terms, 2))
        if ((right > 0) & (right < answered)).any():
            resampled = bootstrap_interval(mean_ratio, terms, self.patients)
            if resampled["interval"]:
                return resampled
        return {"interval": wilson_interval(accuracy, list(compress(self.patients, answered)))}

    def group(self, names: list[str], readers: Figures) -> Figures:
        """Each reader counts once, whatever they answered."""
        members, marks = [readers[name] for name in names], [self.marks[name] for name in names]
        accuracies = [member["accuracy"] for member in members]
        recalls = {
            choice: [recall for member in members if (recall := member["classes"][choice]["recall"]) is not None]
            for choice in self.classes
        }
        return {
            "readers": len(names),
            "accuracy": float(np.mean(accuracies)),
            **self.accuracy_interval(float(np.mean(accuracies)), marks),
            "sd": float(np.std(accuracies, ddof=1)) if len(names) > 1 else None,
            "range": [min(accuracies), max(accuracies)],
            "macro_f1": float(np.mean([member["macro_f1"] for member in members])),
            "recall": {choice: float(np.mean(values)) if values else None for choice, values in recalls.items()},
            "confusion": np.sum([member["confusion"] for member in members], axis=0).tolist(),
            "fleiss": fleiss(np.sum(marks, axis=0), len(names), self.patients),
        }

    def groups(self, detail: str, readers: Figures) -> Figures:
        members, spellings = defaultdict(list), dict[str, str]()
        for name, reader in self.readers.items():
            if text := getattr(reader, detail):
                members[spellings.setdefault(text.casefold(), text)].append(name)
        return {text: self.group(names, readers) for text, names in sorted(members.items())}

    def by_confidence(self) -> Figures:
        """No interval: one reader's answers are not independent."""
        right = defaultdict(list)
        for reader in self.readers.values():
            for case, level in reader.confidence.items():
                right[level].append(reader.answers[case] == self.responses.reference[case])
        levels = [level for level in dict.fromkeys([*CONFIDENCE.choices, *sorted(right)]) if level in right]
        return {level: {"n": len(right[level]), "accuracy": float(np.mean(right[level]))} for level in levels}

    def case(self, row: int) -> Figures:
        case, votes = self.cases[row], self.votes[row]
        return {
            "reference": self.reference[row],
            "votes": votes.tolist(),
            "entropy": float(stats.entropy(votes, base=2)) if votes.any() else None,
            "majority": self.decided.get(case, TIE) if votes.any() else None,
            "model": (self.responses.model or {}).get(case),
        }

    def majority(self) -> Figures:
        """A tie between m classes earns 1/m if the reference is among them."""
        leaders = self.leading.sum(axis=1)
        credit = (self.leading & self.truth).sum(axis=1) / np.maximum(leaders, 1)
        accuracy, decided = float(credit[leaders > 0].mean()), self.scores(self.decided)
        return {
            "accuracy": accuracy,
            "interval": wilson_interval(accuracy, list(compress(self.patients, leaders))),
            "n": int((leaders > 0).sum()),
            "ties": int((leaders > 1).sum()),
            "decided_accuracy": decided["accuracy"],
            "decided": decided,
        }

    def consensus(self) -> Figures:
        complete = self.votes.sum(axis=1) == len(self.readers)
        answers, reference = np.argmax(list(self.marks.values()), axis=2).T, self.truth.argmax(axis=1)
        return logistic_consensus(answers[complete], reference[complete], np.array(self.patients)[complete])

    def model(self) -> Figures:
        if not (answers := self.responses.model):
            return {"accuracy": None, "n": 0, "reason": "there are no answers of a model"}
        tests = {name: self.against(answers, reader.answers) for name, reader in self.readers.items()}
        possible = [test for test in tests.values() if test["p"] is not None]
        for test, p in zip(possible, holm([test["p"] for test in possible]), strict=True):
            test["holm_p"] = p
        shared = [case for case in answers if case in self.decided]
        same = proportion(
            [answers[case] == self.decided[case] for case in shared], [self.responses.patients[case] for case in shared]
        )
        marks = self.one_hot(answers)
        ties = int((self.leading.sum(axis=1) > 1)[marks.any(axis=1)].sum())
        return self.scores(answers) | {
            "name": self.responses.model_name,
            "against_mean_reader": self.lead_over_readers(marks),
            "against_majority": self.against(answers, self.decided) | {"ties_left_out": ties, "same_answer": same},
            "against_readers": tests,
        }

    def lead_over_readers(self, model: np.ndarray) -> Figures | None:
        """The model's accuracy less the readers' mean, on the cases that it answered."""
        readers = [marks & model.any(axis=1, keepdims=True) for marks in self.marks.values()]
        if not np.any(readers):
            return None
        terms = np.hstack([self.accuracy_terms([model]), self.accuracy_terms(readers)])

        def lead(sums: np.ndarray) -> np.ndarray:
            return mean_ratio(sums[:, :2]) - mean_ratio(sums[:, 2:])

        difference = float(lead(terms.sum(axis=0, keepdims=True))[0])
        return {"difference": difference, **bootstrap_interval(lead, terms, self.patients)}

    def against(self, first: _Answers, second: _Answers) -> Figures:
        return mcnemar(self.reference, self.listed(first), self.listed(second), self.patients)
