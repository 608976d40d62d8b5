"""Columns to search coordinates and back, constraints, and distances."""

from .constraints import Constraints
from .distances import Distance
from .region import Infeasible, Region, ResolvedConstraints
from .schema import Encoded, Schema, as_frame
