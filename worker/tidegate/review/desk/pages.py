"""The desk's pages: plain forms, with a script only for the keys."""

from typing import Annotated, Any, Literal

import jinja2
from fastapi import APIRouter, Cookie, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from tidegate.review.desk.access import SESSION_SECONDS, Access, same
from tidegate.review.desk.desk import BadLabelsError, Desk
from tidegate.review.queue import StaleLeaseError

_COOKIE = "tidegate_session"
_NOTICES = {
    "stale": "That comment was no longer yours, so nothing was recorded.",
    "labels": "To uphold, tick at least one label.",
    "delayed": "Your decision is saved. It reaches Kafka when Kafka is back.",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)

Session = Annotated[str, Cookie(alias=_COOKIE)]
Field = Annotated[str, Form()]


def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    html = _TEMPLATES.get_template(name).render({"notice": None} | values)
    return HTMLResponse(html.encode(errors="replace"), status)


def _home(notice: str = "") -> RedirectResponse:
    return RedirectResponse(f"./?notice={notice}" if notice else "./", 303)


def _age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def page_routes(desk: Desk, access: Access) -> APIRouter:
    routes = APIRouter()

    def author(session: str, csrf: str) -> str | None:
        reviewer = access.by_session(session)
        if reviewer and not same(csrf, access.form_token(reviewer, session)):
            raise HTTPException(403, "this form did not come from the desk")
        return reviewer

    @routes.get("/")
    def show(session: Session = "", notice: str = "") -> Response:
        if not (reviewer := access.by_session(session)):
            return page("sign_in.html", 401)
        case = desk.claim(reviewer)
        stats = desk.queue.stats()
        return page(
            "case.html",
            reviewer=reviewer,
            csrf=access.form_token(reviewer, session),
            case=case,
            pending=stats.pending,
            oldest=_age(stats.oldest_seconds),
            notice=_NOTICES.get(notice),
        )

    @routes.post("/sign-in")
    def sign_in(request: Request, token: Field = "") -> Response:
        if not (reviewer := access.by_token(token.strip())):
            return page("sign_in.html", 401, notice="That is not a reviewer's token.")
        response = _home()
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
        author(session, csrf)
        response = _home()
        response.delete_cookie(_COOKIE)
        return response

    @routes.post("/decide")
    def decide(
        verdict_id: Field,
        lease: Field,
        choice: Annotated[Literal["uphold", "dismiss", "skip"], Form()],
        labels: Annotated[list[str] | None, Form()] = None,
        session: Session = "",
        csrf: Field = "",
    ) -> Response:
        if not (reviewer := author(session, csrf)):
            return page("sign_in.html", 401, notice="Sign in again; nothing was recorded.")
        try:
            if choice == "skip":
                desk.queue.skip(verdict_id, lease, reviewer)
                return _home()
            ticked = (labels or []) if choice == "uphold" else None
            _, reported = desk.decide(reviewer, verdict_id, lease, ticked)
        except StaleLeaseError:
            return _home("stale")
        except BadLabelsError:
            return _home("labels")
        return _home("" if reported else "delayed")

    return routes
