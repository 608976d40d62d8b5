"""Names for the foreign objects that we cannot type. `Any` appears nowhere else."""

from typing import Any, Callable, Hashable, Mapping

Model = Any  # a user's model, or a step of one
ModelInput = Any  # rows as a model takes them: a frame, an array, a sparse matrix
Table = Any  # rows in the container that the user holds them in
ArrayLike = Any  # whatever numpy reads as an array
Label = Any  # a class, a category, or another cell of the user's table
DType = Any  # of numpy or pandas
Setting = Any  # an argument that we pass on to another function
Json = Any  # what the json module reads and writes
HostObject = Any  # of DiCE or CARLA
Axes = Any  # of matplotlib
Figure = Any  # of matplotlib

Name = Hashable  # of a column or a feature

Derived = Mapping[Name, Callable[[Table], ArrayLike]]  # how to compute features from the others
