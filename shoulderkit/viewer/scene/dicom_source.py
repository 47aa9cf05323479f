"""The DICOM files behind a volume that Slicer itself loaded."""

from pathlib import Path
from typing import Any

import slicer

from shoulderkit.imaging.identity import date_label, identity_of
from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node


def instance_uids(volume: Node) -> list[str]:
    """The DICOM module records one for each slice."""
    return (nodes.root_of(volume).GetAttribute("DICOM.instanceUIDs") or "").split()


def is_series(volume: Node) -> bool:
    """From the DICOM module, or from a file for each slice through Add Data."""
    storage = nodes.root_of(volume).GetStorageNode()
    return bool(instance_uids(volume) or (storage and storage.GetNumberOfFileNames() > 2))


def files_of(volume: Node) -> list[Path]:
    """From the DICOM database or else, whatever their format, from the storage node. None unless all are there."""
    names = [_database().fileForInstance(uid) for uid in instance_uids(volume)] if _database() else []
    if not any(names) and (storage := nodes.root_of(volume).GetStorageNode()):
        names = [storage.GetFullNameFromNthFileName(n) for n in range(storage.GetNumberOfFileNames())]
        names = names or [storage.GetFullNameFromFileName()]
    return list(map(Path, dict.fromkeys(names))) if all(name and Path(name).is_file() for name in names) else []


def facts_of(volume: Node) -> dict[str, Any]:
    """What the database tells at once: enough to know whose scan it is, and of which kind."""
    if not (modality := _value(volume, "0008,0060")):
        return {}
    patient_id, birth_date, study = (_value(volume, tag) for tag in ("0010,0020", "0010,0030", "0020,000D"))
    return {"modality": modality, "identity": identity_of(patient_id, birth_date, study, [], [])}


def patient_name(volume: Node) -> str:
    name, patient_id = " ".join(_value(volume, "0010,0010").replace("^", " ").split()), _value(volume, "0010,0020")
    return f"{name} (ID {patient_id})".lstrip() if patient_id else name


def study_date(volume: Node) -> str:
    return date_label(_value(volume, "0008,0020"))


def _value(volume: Node, tag: str) -> str:
    uids = instance_uids(volume)
    return _database().instanceValue(uids[0], tag) if uids and _database() else ""


def _database() -> Any:
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None
