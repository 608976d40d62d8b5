"""Columns to search coordinates and back, constraints, distances and landing points."""

from .constraints import Constraints
from .distances import Distance
from .landings import Landings, Misses, Tolerance
from .people import AnyConstraints, People, check_constraints, check_form, for_each_row
from .population import Band, Population
from .region import Infeasible, Region
from .resolved import ResolvedConstraints
from .schema import Encoded, Schema, Special, as_names
from .tables import Container, as_frame, beside, extra_columns, has_names
