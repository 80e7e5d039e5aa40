"""The settings of the `article` preset."""

from typing import ClassVar

from pydantic import Field

from trader.settings import Settings


class ArticleSettings(Settings):
    """The `article` preset: the published DDPG method, which never tests itself for an edge."""

    RUN_TIME: ClassVar[frozenset[str]] = frozenset({"probation", "learning_rate", "tau"})
    """The fields that a config may change on a trained model."""

    probation: bool = True
    """Never trade on a real account."""
    passes: int | None = Field(None, ge=1, le=100_000)
    """Passes over the bars in training; the article made about 3000. If not set, as many as make 50,000 bars."""
    learning_rate: float = Field(3e-4, gt=0)
    """Adam's learning rate for the actor and the critic."""
    tau: float = Field(0.999, gt=0, le=1)
    """Share of the trained networks that the targets take on, after each pass and at shutdown."""
