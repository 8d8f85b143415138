"""The one exception that the client raises."""

from collections.abc import Sequence

import httpx
import msgspec

from aloof.model.errors import AloofError
from aloof.model.replies import Problem, Result


class ClientError(AloofError):
    """A refusal, or a service out of reach. `row` counts from 0 in the caller's whole input."""

    status: int | None = None
    """The HTTP status, if there was a reply."""
    in_doubt: bool = False
    """Whether the failed request may have taken effect all the same."""
    accepted: int = 0
    """The points, from the start of the input, that the service stored before this."""
    results: Sequence[Result] = ()
    """The verdicts that came before this."""
    key: str | None = None
    """Pass it with the input from `accepted` on, and a batch in doubt counts once."""

    @classmethod
    def of(cls, response: httpx.Response) -> "ClientError":
        try:
            problem = msgspec.json.decode(response.content, type=Problem)
        except msgspec.DecodeError:
            cause = f"The reply, with status {response.status_code}, is not one of aloof's."
            error = cls(cause, "Check the address, and any proxy in between.")
        else:
            error = cls("", "", row=problem.row, line=problem.line, field=problem.field)
            cause = problem.detail.removeprefix(str(error).strip()).removesuffix(problem.remedy).strip()
            error = cls(cause, problem.remedy, row=problem.row, field=problem.field)
        error.status = response.status_code
        return error

    def __str__(self) -> str:
        accepted = f" Points accepted before this: {self.accepted:,}." if self.accepted else ""
        return super().__str__() + accepted + (" The last request may have taken effect." if self.in_doubt else "")
