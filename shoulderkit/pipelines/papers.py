"""The paper whose method each model follows, by the model's name."""

_MARSILIO = "Marsilio L, et al. arXiv:2410.12641."
PAPERS = {
    "bones": _MARSILIO,
    "stage": _MARSILIO,
    "deltoid": "Rajabzadeh-Oghaz H, Elwell J, Schoch B, et al. Algorithms 2025;18(7):432. doi:10.3390/a18070432.",
    "xray": "Selçuk T. Diagnostics 2024;14(18):2092. doi:10.3390/diagnostics14182092.",
    "mri": "A conference abstract on task-based super-resolution of the scapula, funded by NIH grant R01AR078762.",
}
