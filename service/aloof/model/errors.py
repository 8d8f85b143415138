"""One tree for everything that aloof refuses or cannot do."""


class AloofError(Exception):
    """Names a cause and a remedy and, for bad input, the place. Rows count from 0 and lines from 1."""

    def __init__(
        self, cause: str, remedy: str, *, row: int | None = None, line: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy
        self.row, self.line, self.field = row, line, field

    @property
    def place(self) -> dict[str, int | str]:
        parts = {"row": self.row, "line": self.line, "field": self.field}
        return {name: part for name, part in parts.items() if part is not None}

    def __str__(self) -> str:
        place = ", ".join(f"{name} {part!r}" for name, part in self.place.items())
        return f"{place.capitalize()[:1]}{place[1:]}{': ' if place else ''}{self.cause} {self.remedy}"


class Unreadable(AloofError):
    """The bytes are not the format that they claim to be."""


class UnsupportedFormat(AloofError):
    """The media type or encoding is not one that aloof reads."""


class InvalidInput(AloofError):
    """Well-formed input whose content cannot be accepted."""


class TooLarge(AloofError):
    """Input beyond one of the stated limits."""


class Unauthorized(AloofError):
    """The request carries no key, or one that the service does not know."""


class Forbidden(AloofError):
    """The key lacks the scope, or the request comes from where it may not."""


class TooFast(AloofError):
    """The sender is over its rate. Trying again later helps."""


class NotFound(AloofError):
    """No such stream, entity, incident or point."""


class Conflict(AloofError):
    """The request disagrees with what is already stored."""


class SetAside(AloofError):
    """A stored batch kept crashing the scorer, so the stream went on without it."""


class Unavailable(AloofError):
    """The store cannot be reached or written at present. Trying again may help."""


class UnfitStore(AloofError):
    """The store would lose or misread data. An operator has to act."""
