"""Says what a model on disk is, and whether it is whole, from its headers alone."""

from nemoclaw.installer.inspection.formats import FORMATS, inspect_artifact
from nemoclaw.installer.inspection.result import Component, Inspection, MemoryEstimate, ModelFeatures

__all__ = ["FORMATS", "Component", "Inspection", "MemoryEstimate", "ModelFeatures", "inspect_artifact"]
