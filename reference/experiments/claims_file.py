"""claims.json and claims.md. A figure's entries are replaced together; the others stay."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from reference.experiments.claims import RESAMPLES, Report, table
from reference.runtime import npz

VERSION = 1
PREAMBLE = f"""# Claims

Written by `python run_all.py`. An interval is a 95% interval from {RESAMPLES:,} bootstrap resamples
of the runs. A claim **holds** if all of its interval meets the criterion, **fails** if none of it
does, and is otherwise **inconclusive**, as it also is with fewer than three runs."""


def read(out: Path) -> dict[str, Any]:
    """The folder's claims.json, or an empty one. A file that cannot be kept whole is refused."""
    path = out / "claims.json"
    if not path.exists():
        return {"version": VERSION, "claims": [], "notes": {}}
    try:
        document = json.loads(path.read_bytes())
        document.setdefault("notes", {})
        if document["version"] != VERSION:
            raise ValueError(f"it has format {document['version']}; this release reads {VERSION}")
        _markdown(document)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path}: {cause}. Move it, or choose another --out") from None
    return document


def record(out: Path, figure: str, scale: str, report: Report) -> None:
    """Replace one figure's claims and notes."""
    document = read(out)
    new = [asdict(claim) | {"scale": scale, "figure": figure} for claim in report.claims]
    ids = {claim["id"] for claim in new}
    kept = [c for c in document["claims"] if _figure(c) != figure and c["id"] not in ids]
    document["claims"] = sorted(kept + new, key=_figure)
    document["notes"] = dict(sorted((document["notes"] | {figure: report.notes}).items()))
    texts = {"claims.json": json.dumps(document, indent=1), "claims.md": _markdown(document)}
    for name, text in texts.items():
        with npz.replacing(out / name) as file:
            file.write(f"{text}\n".encode())


def _figure(claim: dict[str, Any]) -> str:
    return claim.get("figure", "other")


def _markdown(document: dict[str, Any]) -> str:
    header = "id", "claim", "scale", "runs", "measured", "interval", "criterion", "verdict"
    parts = [PREAMBLE]
    for figure in sorted({*map(_figure, document["claims"]), *document["notes"]}):
        rows = [_row(claim) for claim in document["claims"] if _figure(claim) == figure]
        parts += [
            f"## {figure}",
            table(header, rows) if rows else "",
            document["notes"].get(figure),
        ]
    return "\n\n".join(filter(None, parts))


def _row(claim: dict[str, Any]) -> list[object]:
    measured = "none" if claim["measured"] is None else f"{claim['measured']:.3g}"
    interval = "[{:.3g}, {:.3g}]".format(*claim["interval"]) if claim["interval"] else "none"
    return [
        f"`{claim['id']}`", claim["claim"], claim["scale"], claim.get("runs", ""),
        measured, interval, claim.get("criterion", ""), f"**{claim['verdict']}**",
    ]  # fmt: skip
