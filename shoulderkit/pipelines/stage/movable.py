"""The landmarks that a user may place, with their labels, and the sets of them that numbers rest on."""

OF_SCAPULA = {
    "glenoid_center": "Glenoid centre",
    "trigonum_spinae": "Trigonum spinae",
    "inferior_angle": "Inferior angle",
    "glenoid_superior": "Superior pole",
    "glenoid_inferior": "Inferior pole",
    "glenoid_anterior": "Anterior rim",
    "glenoid_posterior": "Posterior rim",
    "acromion_lateral": "Acromial edge",
    "acromion_posterior": "Rear of acromion",
    "acromion_anterior": "Front of acromion",
    "fossa_medial": "Medial fossa floor",
    "fossa_lateral": "Lateral fossa floor",
}
OF_HUMERUS = {
    "humeral_head_center": "Head centre",
    "neck_anterior": "Front of neck",
    "neck_superior": "Top of neck",
    "neck_inferior": "Bottom of neck",
    "canal_proximal": "Upper canal",
    "canal_distal": "Lower canal",
    "medial_epicondyle": "Medial epicondyle",
    "lateral_epicondyle": "Lateral epicondyle",
    "hill_sachs_medial": "Lesion's medial edge",
    "cuff_footprint": "Cuff footprint",
}
LANDMARKS = OF_SCAPULA | OF_HUMERUS

FACE = tuple(name for name in OF_SCAPULA if name.startswith("glenoid"))
PLANE = (*FACE, "trigonum_spinae", "inferior_angle")
ACROMION, FLOOR = ("acromion_posterior", "acromion_anterior"), ("fossa_medial", "fossa_lateral")
HEAD, CANAL = ("humeral_head_center",), ("canal_proximal", "canal_distal")
ELBOW = ("medial_epicondyle", "lateral_epicondyle")
NECK = (*HEAD, "neck_anterior", "neck_superior", "neck_inferior")
NECK_AND_CANAL = (*NECK, *CANAL)
LESION = (*NECK, "hill_sachs_medial", "cuff_footprint")
