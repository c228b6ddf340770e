"""The names that detections carry."""

OBJECT_LABELS: tuple[str, ...] = (
    "bird_spike", "damper", "insulator", "clamp", "bird_nest", "plastic_debris", "branch",
)  # fmt: skip
STRAND_LABEL = "broken_strand"
ALL_LABELS = (*OBJECT_LABELS, STRAND_LABEL)
DEFECT_LABELS: tuple[str, ...] = (STRAND_LABEL, "bird_nest", "plastic_debris", "branch")
