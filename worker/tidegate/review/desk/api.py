"""The desk's JSON API. It takes a bearer token and never a cookie, so no other site can call it."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Response

from tidegate.records import to_json
from tidegate.review.desk.access import Access
from tidegate.review.desk.desk import Desk
from tidegate.toml_file import Strict


class Held(Strict):
    verdict_id: str
    lease: str


class Upheld(Held):
    labels: list[str]


def _json(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def api_routes(desk: Desk, access: Access) -> APIRouter:
    def bearer(authorization: Annotated[str, Header()] = "") -> str:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (reviewer := access.by_token(token)):
            raise HTTPException(401, "send a reviewer's token", {"WWW-Authenticate": "Bearer"})
        return reviewer

    routes = APIRouter(prefix="/api", dependencies=[Depends(bearer)])

    def decide(reviewer: str, held: Held, labels: list[str] | None) -> Response:
        decision, reported = desk.decide(reviewer, held.verdict_id, held.lease, labels)
        return _json(vars(decision), 200 if reported else 202)

    @routes.post("/claim")
    def claim(reviewer: Annotated[str, Depends(bearer)], drivers: bool = False) -> Response:
        if not (case := desk.claim(reviewer, drivers=drivers)):
            return Response(status_code=204)
        return _json(
            {
                "verdict_id": case.verdict.verdict_id,
                "lease": case.lease,
                "text": case.text,
                "why": case.why,
                "drivers": [piece._asdict() for piece in case.pieces if piece.weight],
                "verdict": case.verdict.to_dict(),
            }
        )

    @routes.post("/uphold")
    def uphold(reviewer: Annotated[str, Depends(bearer)], body: Upheld) -> Response:
        return decide(reviewer, body, body.labels)

    @routes.post("/dismiss")
    def dismiss(reviewer: Annotated[str, Depends(bearer)], body: Held) -> Response:
        return decide(reviewer, body, None)

    @routes.post("/skip")
    def skip(reviewer: Annotated[str, Depends(bearer)], body: Held) -> Response:
        desk.queue.skip(body.verdict_id, body.lease, reviewer)
        return Response(status_code=204)

    @routes.get("/stats")
    def stats() -> Response:
        return _json(asdict(desk.queue.stats()))

    return routes
