"""What the page may ask for."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from ifsce.errors import IfsceError, UsageError
from ifsce.report import pictures, provenance
from ifsce.report.layers import Patch
from ifsce.report.page import literal
from ifsce.review import edits, whole_edits
from ifsce.review.applying import Applying
from ifsce.review.edits import OutdatedError
from ifsce.review.live_classes import warm_up
from ifsce.review.snapshot import TILE, Snapshot, has_live_run, version_of
from ifsce.review.teaching import Teaching
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.examples import has_labels, stamps_of
from ifsce.storage.outputs.documents import PICTURES
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Heartbeat

# Examples take the place of the settings that find classes.
_TAUGHT = dict.fromkeys(("palette", "classes", "method", "k", "detail"))

Asked = Mapping[str, Any]  # a request's query, and the JSON in its body


class Review:
    def __init__(self, out: Folder) -> None:
        self._out, self._run = out, Snapshot(out)
        self._teaching, self._basis = Teaching(self._run), ""
        self._applying: Applying | None = None
        # One request works on pixels at a time, which bounds the memory. Saving an edit need not wait for it.
        drawing, saving = threading.Lock(), threading.Lock()
        self.app = Starlette(
            routes=[
                Route("/", self._endpoint(self._page, drawing, for_any_run=True)),
                Route("/status", self._endpoint(self._status, for_any_run=True)),
                Route("/pictures/{name}", self._endpoint(self._pack)),
                Route("/mask", self._endpoint(self._mask)),
                Route("/pictures", self._endpoint(self._pictures, drawing)),
                Route("/sheet", self._endpoint(self._sheet, drawing)),
                Route("/taught", self._endpoint(self._taught, drawing)),
                Route("/warm", self._endpoint(lambda asked: warm_up())),
                Route("/suggestion", self._endpoint(self._suggestion, drawing)),
                Route("/examples", self._endpoint(self._edit_examples, drawing), methods=["POST"]),
                Route("/command", self._endpoint(self._command)),
                Route("/palette", self._endpoint(self._save_palette, saving), methods=["POST"]),
                Route("/mark", self._endpoint(self._save_mark, saving), methods=["POST"]),
                Route("/apply", self._endpoint(self._apply, saving), methods=["POST"]),
                Route("/stop", self._endpoint(self._stop, for_any_run=True), methods=["POST"]),
            ]
        )

    def close(self) -> None:
        self._stop({})

    def _endpoint(
        self,
        handle: Callable[[Asked], Any],
        lock: threading.Lock | None = None,
        *,
        for_any_run: bool = False,
    ) -> Callable[[Request], Awaitable[Response]]:
        """`handle` runs in a thread, and returns a response or plain data. Its errors become sentences."""

        def answer(asked: Asked) -> Response:
            with lock or nullcontext():
                if not for_any_run and asked.get("run") != self._run.version:
                    raise OutdatedError("The results have changed; reload the page.")
                found = handle(asked)
            return (
                found
                if isinstance(found, Response)
                else Response(literal(found), 200, None, "application/json")
            )

        async def endpoint(request: Request) -> Response:
            try:
                body = await request.json() if request.method == "POST" else {}
                return await run_in_threadpool(
                    answer, {**body, **request.query_params, **request.path_params}
                )
            except IfsceError as error:
                return _refusal(str(error), 409 if isinstance(error, OutdatedError) else 400)
            except OSError as error:
                return _refusal(f"{error.strerror or error} ({error.filename or self._out.location}).", 500)
            except (KeyError, TypeError, ValueError) as error:
                return _refusal(f"The request cannot be understood: {error!r}.", 400)

        return endpoint

    def _page(self, asked: Asked) -> Response:
        """While a run is under way, the results before it stay on show."""
        version = version_of(self._out)
        if version != self._run.version and version:
            self._run = Snapshot(self._out)
            self._teaching = Teaching(self._run)
        run, files = self._run, self._run.picture_files()
        self._basis = files.basis
        served: dict[str, Any] = {
            "run": run.version,
            "tile": TILE,
            "marks": edits.marks(self._out, files.basis),
        }
        try:
            served["classes"] = run.palette and edits.editable(edits.present_palette(self._out, run.palette))
        except IfsceError as error:
            served["fault"] = str(error)
        served |= {
            "taught": bool(run.settings.examples),
            "tiled": [r for r, i in enumerate(run.items) if i.is_tiled],
        }
        return HTMLResponse(run.page.render(files, served))

    def _status(self, asked: Asked) -> dict[str, Any]:
        beat = Heartbeat.load(Store(self._out)) if has_live_run(self._out) else None
        return {
            "run": version_of(self._out),
            "progress": beat and {"step": beat.step, "done": sum(beat.images.values()), "total": beat.total},
            "own": self._applying and self._applying.state(),
        }

    def _pack(self, asked: Asked) -> Response:
        path = f"report/pictures/{asked['name']}"
        if not PICTURES.fullmatch(path):
            raise UsageError("This run has no such pictures.")
        # If a run has removed it, the page asks for each of its images instead.
        return Response(self._out.read_if_present(path) or b"", media_type="text/javascript")

    def _mask(self, asked: Asked) -> Response:
        path = self._run.item(int(asked["row"])).mask_path
        if self._out.entry(path) is None:
            raise UsageError("The mask has gone; repeat the run to restore it.")
        kind = "png" if path.endswith(".png") else "tiff"
        return StreamingResponse(self._out.chunks(path), media_type=f"image/{kind}")

    def _pictures(self, asked: Asked) -> dict[str, Any]:
        drawn = pictures.draw(self._run.subject(int(asked["row"])))
        return drawn.tile if asked["kind"] == "tile" else drawn.view

    def _tile(self, asked: Asked) -> tuple[int, Patch]:
        row, step, down, across = (int(asked[name]) for name in ("row", "step", "down", "across"))
        return row, self._run.tile(row, step, down, across)

    def _sheet(self, asked: Asked) -> dict[str, Any]:
        row, patch = self._tile(asked)
        return pictures.sheet(self._run.subject(row).layers(patch), patch, lossless=patch.step == 1)

    def _taught(self, asked: Asked) -> dict[str, Any]:
        row, patch = self._tile(asked)
        return pictures.placed(self._teaching.grids(row, patch), patch)

    def _suggestion(self, asked: Asked) -> int:
        return self._teaching.suggestion(int(asked["row"]))

    def _edit_examples(self, asked: Asked) -> dict[str, Any]:
        """Make one edit, or none, and say how the examples then stand."""
        teaching, undone = self._teaching, None
        match asked.get("edit"):
            case "stroke":
                points = np.array(asked["points"], float)
                teaching.stroke(int(asked["row"]), int(asked["label"]), float(asked["radius"]), points)
            case "seed":
                teaching.seed(int(asked["row"]), *map(float, asked["center"]))
            case "add":
                teaching.add_class()
            case "rename":
                teaching.rename(int(asked["label"]), str(asked["name"]))
            case "remove":
                teaching.remove_class(int(asked["label"]))
            case "undo":
                undone = teaching.undo()
        return teaching.state() | {"undone": undone}

    def _save_palette(self, asked: Asked) -> None:
        if self._run.palette is None:
            raise UsageError("This run has no classes for the whole collection.")
        edits.save_palette(self._out, self._run.palette, asked["before"], asked["after"])

    def _save_mark(self, asked: Asked) -> None:
        edits.save_mark(self._out, self._basis, str(asked["name"]), bool(asked["marked"]))

    def _words(self, asked: Asked) -> list[str]:
        """The run again, on all of its inputs, with the page's edits."""
        run = self._run
        if not run.version:
            raise UsageError("The run has not finished; wait for it, or repeat its command to resume.")
        changes = provenance.with_edits(self._out, run.summary) | {"sample": None}
        # Until the first stroke, the examples on show are still those in the run's own folder.
        if asked.get("strokes") and has_labels(stamps_of(own := self._out / whole_edits.FOLDER)):
            changes |= _TAUGHT | {"examples": own.location}
        if run.palette and run.settings.objects and (run.settings.examples or not asked.get("strokes")):
            changes["objects"] = edits.renamed_objects(self._out, run.palette, run.settings.objects)
        return provenance.arguments(run.summary, self._out, **changes)

    def _command(self, asked: Asked) -> str:
        return provenance.command(self._words(asked))

    def _apply(self, asked: Asked) -> None:
        if self._applying and self._applying.is_running:
            raise UsageError("The edits are being applied already.")
        self._applying = Applying(self._words(asked))

    def _stop(self, asked: Asked) -> None:
        if self._applying:
            self._applying.stop()


def _refusal(sentence: str, status: int) -> Response:
    return PlainTextResponse(sentence.encode(errors="replace"), status)
