"""Signing in and out of the pages, and who a page's request is from."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Cookie, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from tidegate.errors import OutageError, TidegateError
from tidegate.review.desk.access import SESSION_SECONDS, Access, same
from tidegate.review.desk.rendering import home, page

_COOKIE = "tidegate_session"

Session = Annotated[str, Cookie(alias=_COOKIE)]
Field = Annotated[str, Form()]


class SignedOutError(TidegateError):
    """The request has no open session."""


@dataclass(frozen=True)
class Visitor:
    name: str
    csrf: str

    @classmethod
    def of(cls, access: Access, session: str, csrf: str | None = None) -> Visitor:
        """Raises `SignedOutError`. For a form, give its `csrf` field."""
        if not (reviewer := access.by_session(session)):
            raise SignedOutError
        visitor = cls(reviewer, access.form_token(reviewer, session))
        if csrf is not None and not same(csrf, visitor.csrf):
            raise HTTPException(403, "That page was from an earlier session. Nothing was recorded.")
        return visitor


def session_routes(access: Access) -> APIRouter:
    routes = APIRouter()

    @routes.post("/sign-in")
    def sign_in(
        request: Request,
        token: Field = "",
        then: Annotated[Literal["", "lead"], Form()] = "",
        session: Session = "",
    ) -> Response:
        if not (reviewer := access.by_token(token.strip())):
            return page("sign_in.html", 401, notice="That is not a reviewer's token.", then=then)
        access.close_session(session)
        response = RedirectResponse(f"./{then}", 303)
        response.set_cookie(
            _COOKIE,
            access.open_session(reviewer),
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="strict",
            secure=request.headers.get("x-forwarded-proto", request.url.scheme) == "https",
        )
        return response

    @routes.post("/sign-out")
    def sign_out(session: Session = "", csrf: Field = "") -> Response:
        response: Response = home()
        try:
            Visitor.of(access, session, csrf)
            access.close_session(session)
        except SignedOutError:
            pass
        except OutageError:
            message = "This browser is signed out, but the queue did not answer to end the session."
            response = page("problem.html", 503, message=message)
        response.delete_cookie(_COOKIE)
        return response

    return routes
