"""Layers described as data. A network is a tuple of them, and goes to and from JSON through pydantic."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from trader.settings import Settings

Activation = Literal["linear", "relu", "leaky_relu", "sigmoid", "tanh"]
LEAKY_SLOPE = 0.01


class Normalise(Settings):
    """Running normalisation of each input, clipped to 8 deviations, then a learned scale and shift. First layer only.

    The statistics move with each critic step, never when acting, and the target networks share them.
    """

    kind: Literal["normalise"] = "normalise"
    window: PositiveInt = 1000
    """Rows that the running mean and variance remember."""


class _Weighted(Settings):
    activation: Activation = "leaky_relu"
    """Applied to each output."""
    decay: NonNegativeFloat = 0.0
    """AdamW weight decay; biases are exempt."""
    init_scale: NonNegativeFloat = 1.0
    """Weights start normal, with a deviation of this over the root of the number of inputs."""


class Convolution(_Weighted):
    """Slides over the flat input. The output is flat too: every filter at the first position, then the next."""

    kind: Literal["convolution"] = "convolution"
    window: PositiveInt
    """Inputs that a filter reads."""
    step: PositiveInt
    """Inputs from one position to the next."""
    filters: PositiveInt
    """Outputs at each position."""


class Dense(_Weighted):
    """Fully connected."""

    kind: Literal["dense"] = "dense"
    size: PositiveInt
    """Outputs."""
    joined: bool = False
    """Read the side input too, after the previous layer's outputs."""
    lasso: NonNegativeFloat = 0.0
    """Group lasso: the loss gains this times the norm of each input's weights. Proximal, so inputs reach exactly 0."""


Layer = Annotated[Normalise | Convolution | Dense, Field(discriminator="kind")]
