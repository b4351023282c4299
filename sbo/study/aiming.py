"""Whether a study seeks an optimum or a model: as its file says, unless a command says otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass

from sbo.core.accuracy import Accuracy, MaxError
from sbo.core.schema import StudyFile
from sbo.core.wording import nearest, shell_word

AIMS = ("optimum", "model")


@dataclass(frozen=True)
class Aim:
    """The options of a command, each in place of the file's key."""

    aim: str | None = None
    max_error: MaxError = None

    def __post_init__(self) -> None:
        if self.aim not in (None, *AIMS):
            raise ValueError(f"aim: {self.aim!r} is unknown; {nearest(str(self.aim), AIMS)}")
        if self.aim == "optimum" and self.max_error is not None:
            raise ValueError('max_error: is that of a model, but the aim is "optimum"; remove one')
        Accuracy.of((), self.max_error)

    @property
    def chosen(self) -> str | None:
        """An error to stop at implies a model."""
        return self.aim if self.max_error is None else "model"

    def accuracy(self, settings: StudyFile) -> Accuracy | None:
        """What is asked of the model, or None if an optimum is sought."""
        own = Aim(settings.aim, settings.max_error)
        if own.chosen == "model" and settings.min_gain is not None:
            raise ValueError("min_gain: ends a search for an optimum, but the aim is a model; use max_error")
        if (self.chosen or own.chosen) != "model":
            return None
        return Accuracy.of(settings.model_outputs, own.max_error if self.max_error is None else self.max_error)

    @property
    def options(self) -> str:
        """As they follow a command."""
        if isinstance(self.max_error, Mapping):
            return "".join(f" --max-error {shell_word(f'{name}={size}')}" for name, size in self.max_error.items())
        if self.max_error is not None:
            return f" --max-error {shell_word(str(self.max_error))}"
        return f" --aim {self.aim}" if self.aim else ""
