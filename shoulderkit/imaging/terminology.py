"""Telling structures by the names and SNOMED CT codes that files give them.

- `humerus_right`, `RHumerus` and `case7-humerus-R` are the right humerus: numbers, initials and words such as `mask`
  say nothing of anatomy.
- `L07_clavicula_R1` has no side, as a letter with a number is none.
- `deltoid_anterior` and `humerus_stem` are a part and a neighbour, and are ignored whatever their terminology.
- A word that several structures share, as in `smith_humerus` with `smith_scapula`, is a patient's name. So is a
  capitalised one in front of a file's name, as in `Smith_humerus`.
- A file `humerus_smith` alone is refused, since the word may mean a part. A segment so named counts only by its
  terminology.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.structures import SIDE_CODES, STRUCTURES, split_name

_SIDE_WORDS = {
    **dict.fromkeys(["right", "rt", "rechts", "droit", "droite", "derecho", "derecha", "dextra"], "right"),
    **dict.fromkeys(["left", "lt", "links", "gauche", "izquierdo", "izquierda", "sinistra"], "left"),
}
_SIDE_LETTERS = {"r": "right", "l": "left"}
# These say how a mask was made or stored, and nothing of what it covers.
_NEUTRAL = re.compile(
    "seg(ment(s|ed|ation)?)?|masks?|label(s|map)?|roi|models?|mesh|surface|volume|binary|bones?|os|muscles?|musculus"
    "|structure|entire|whole|full|complete|both|of|and|the|side|shoulder|case|patient|subject|id|ct|mri?|reader|rater"
    "|final|new|copy|version|corrected|edited|checked|manual|auto|pred(icted|iction)?|gt|ground|truth|ref(erence)?"
    "|smooth(ed)?|clean(ed)?|filled|resampled|export(ed)?|lps|ras|nii|gz|nrrd|nhdr|mh[ad]|stl|ply|obj|dcm"
)
# These make it a part, a neighbour or a changed copy of the structure, even where a patient's name might stand.
_QUALIFIER = re.compile(
    r"(ant|post|sup|inf)(erior|ero\w*)?|(lat|med|prox|dist)(eral|ial|imal|al)?(is|e|er)?|mid(dle)?|upper|lower|inner"
    r"|outer|front|back|rear|top|bottom|deep|superficial|dorsal|ventral|cranial|caudal|central|(vorder|hinter|mittler)\w*"
    r"|part(s|ial)?|pars|half|portion|piece|region|head|caput|kopf|neck|collum|shaft|schaft|body|blade|spin(e|a|al|alis)"
    r"|(acromi|glen|coraco|tuber|trabec|cancell|cortic|medull|subchondr|clavicular|scapular|humeral|articul|spongi)\w*"
    r"|\w+physis|\w*condyles?|cortex|marrow|canal|fossa|notch|rim|vault|border|angle|groove|core|shell|joint|capsule"
    r"|cartilage|labrum|levator|tendon|ligament|bursa|fascia|nerve|artery|vein|insertion|origin|footprint|attachment"
    r"|fat(ty)?|lean|imat|o?edema|tear|tumou?r|lesion|cyst|defect|erosion|necrosis|callus|(osteophyte|spur|fragment)s?"
    r"|(implant|prosthe|fractur|resect|osteotom|mirror|flip|reconstruct|register|crop|dilat|erod|expand|ream)\w*"
    r"|stem|base(plate)?|plate|(screw|nail|peg|pin|wire|anchor|component|landmark|point)s?|cup|tray|liner|cage|keel"
    r"|cement|graft|wedge|augment|spacer|metal|guide|cut|plan(ned|e)?|premorbid|template|atlas|mean|axis|sphere|box"
    r"|margin|[gcp]tv|prv|not?|without|minus"
)
_ADJECTIVE = re.compile(r"\w+(al|ar|ior|ic|ed|ous|ary|ive|ing|alis|aris)")
_WORD_BREAK = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class ParsedName:
    """What the words of a file's or a segment's name say."""

    name: str | None  # of the one structure that it mentions, with its side
    is_qualified: bool  # as a part, a neighbour or a mixture
    unknown: tuple[str, ...] = ()  # each may be a patient's name or a qualifier
    starts_with_proper_name: bool = False  # which accounts for all the unknown words
    known_text: str = "…"  # the words for the structure and side, which are safe to show


def parse_name(label: str) -> ParsedName:
    spaced = _WORD_BREAK.sub("\0", label)
    matches = list(re.finditer(r"[^\W\d_]+", spaced))
    words = [match[0].lower() for match in matches]
    places = {
        row.name: n for n, word in enumerate(words) for row in STRUCTURES.values() if word in (row.name, *row.synonyms)
    }
    is_qualified = any(_QUALIFIER.fullmatch(word) for n, word in enumerate(words) if n not in places.values())
    if len(places) != 1:
        return ParsedName(None, is_qualified or len(places) > 1)
    ((structure, place),) = places.items()
    numbered = [spaced[match.end() : match.end() + 1].isdigit() for match in matches]
    # R1 is a reader, a round or a case. Away from the structure, a letter is more likely an initial.
    sides = {n: _SIDE_WORDS[word] for n, word in enumerate(words) if word in _SIDE_WORDS} or {
        n: _SIDE_LETTERS[word]
        for n, word in enumerate(words)
        if word in _SIDE_LETTERS and abs(n - place) == 1 and not numbered[n]
    }

    def is_code(n: int) -> bool:
        """An initial, or part of a case's number, as in `STS_008_humerus` and `humerus_P12`."""
        if n > place:
            return words[n] in _SIDE_LETTERS or (numbered[n] and len(words[n]) <= 3)
        return len(words[n]) == 1 or bool(re.match(r"[\0 _-]?\d", spaced[matches[n].end() :]))

    unknown = [
        n
        for n, word in enumerate(words)
        if not (word == words[place] or n in sides or _NEUTRAL.fullmatch(word) or is_code(n))
    ]
    is_proper = matches[place][0].islower() and all(
        n < place and matches[n][0][0].isupper() and not _ADJECTIVE.fullmatch(words[n]) for n in unknown
    )
    side = set(sides.values())
    return ParsedName(
        f"{structure}_{side.pop()}" if len(side) == 1 else structure,
        is_qualified,
        tuple(words[n] for n in unknown),
        is_proper,
        _only(spaced, [matches[n] for n in sorted([place, *sides])]),
    )


def _only(text: str, kept: list[re.Match[str]]) -> str:
    """With an ellipsis for all else but separators."""
    parts, end = [], 0
    for match in kept:
        parts += [text[end : match.start()], match[0]]
        end = match.end()
    parts.append(text[end:])
    return "".join(part if n % 2 or not part.strip("\0 _-") else "…" for n, part in enumerate(parts)).replace("\0", "")


def standard_names(labels: Sequence[str], of_files: bool = False) -> list[str | None]:
    """Our name for each label that means a whole structure.

    An unknown word passes as a patient's name if several structures share it or, in a file's name, if it is a proper
    name in front of them all. A file that is left in doubt is refused, unless another is plainly that structure.
    """
    parsed = [parse_name(label) for label in labels]
    candidates = [entry for entry in parsed if entry.name and not entry.is_qualified]
    plain = {entry.name for entry in candidates if not entry.unknown}

    def is_whole(entry: ParsedName) -> bool:
        if not entry.unknown or entry.name in plain:
            return not entry.unknown
        sharing = [other.name for other in candidates if other.unknown == entry.unknown and other.name not in plain]
        is_proper = of_files and entry.starts_with_proper_name and len(sharing) == len(candidates)
        return is_proper or len({split_name(name or "")[0] for name in sharing}) > 1

    names = [entry.name if entry in candidates and is_whole(entry) else None for entry in parsed]
    if of_files and (doubtful := [entry.name for entry in candidates if entry.name not in names]):
        raise RefusedInput(
            f"The name of a mask's file has an unknown word beside {doubtful[0]}, so it may hold only a part of that; "
            f"if it holds the whole, name it {doubtful[0]}, and if not, move it away."
        )
    return names


def standard_name(label: str) -> str | None:
    """Our name for what someone called `Left Humerus`, `scapula_R` or `clavicula_left`; None for anything else."""
    return standard_names([label])[0]


def segment_names(labels: list[str], codes: list[str | None]) -> list[str]:
    """Our name for each segment whose label or coded name says which it is, and else its label."""
    claimed = standard_names(labels)
    names: list[str] = []
    for label, name, coded in zip(labels, claimed, codes, strict=True):
        if name and coded and split_name(name)[0] == split_name(coded)[0]:
            if split_name(name)[1] and split_name(coded)[1] and name != coded:
                raise RefusedInput(f"The segment named {name} has the terminology of {coded}, so its side is unclear.")
            name = max(name, coded, key=len)
        elif not name and coded not in claimed and not parse_name(label).is_qualified:
            name = coded  # a renamed copy or part keeps the terminology of its original
        if name in names:
            raise RefusedInput(f"The mask has two segments for {name}; delete or merge one.")
        name = name or label
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


class StoredSegment(NamedTuple):
    label: str
    segment: Segment
    coded: str | None = None  # our name for its terminology
    tag: str | None = None  # its provenance


def named_segments(stored: Sequence[StoredSegment]) -> dict[str, Segment]:
    """Under `segment_names`, each with its provenance."""
    names = segment_names([entry.label for entry in stored], [entry.coded for entry in stored])
    segments = {}
    for name, (label, segment, _, tag) in zip(names, stored, strict=True):
        if tag:
            segment = replace(segment, provenance=Provenance.from_tag(tag, name, segment.mask))
        if is_standard(name):
            parsed = parse_name(label)
            segment = with_source(segment, f"segment {parsed.known_text}" if parsed.name else "a segment's code")
        segments[name] = segment
    return segments


def is_standard(name: str) -> bool:
    return split_name(name)[0] in STRUCTURES


def with_source(segment: Segment, source: str) -> Segment:
    """An imported segment remembers what it was first taken from. `source` goes into results, so it names nobody."""
    if segment.origin != "imported" or segment.provenance.source:
        return segment
    return replace(segment, provenance=replace(segment.provenance, source=source))


def terminology_entry(name: str) -> str | None:
    """Slicer's `TerminologyEntry` tag."""
    structure, side = split_name(name)
    if structure not in STRUCTURES:
        return None
    return "~".join(
        [
            "Segmentation category and type - DICOM master list",
            "^".join(("SCT", *STRUCTURES[structure].category)),
            f"SCT^{STRUCTURES[structure].code}^{STRUCTURES[structure].meaning}",
            f"SCT^{SIDE_CODES[side]}^{side.capitalize()}" if side else "^^",
            "Anatomic codes - DICOM master list",
            "^^",
            "^^",
        ]
    )


def coded_name(tags: str) -> str | None:
    """Our name for the terminology entry among a segment's tags."""
    entry = re.search(r"TerminologyEntry:[^~]*~[^~]*~SCT\^(\d+)\^[^~]*~(?:SCT\^(\d+))?", tags)
    return name_of_codes(entry.groups()) if entry else None


def name_of_codes(codes: Collection[str]) -> str | None:
    """Our name for the SNOMED CT codes of a structure and its side."""
    structure = next((name for name, term in STRUCTURES.items() if term.code in codes), None)
    side = next((name for name, code in SIDE_CODES.items() if code in codes), None)
    return f"{structure}_{side}" if structure and side else structure
