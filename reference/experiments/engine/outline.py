"""A plan's outline: the record that it will make, without the arrays."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reference.experiments.engine import job_names, tuning
from reference.experiments.engine.catalog import Figure
from reference.experiments.engine.guest_classes import GuestClass
from reference.experiments.engine.jobs import Settings, Training
from reference.experiments.engine.plan import Plan
from reference.experiments.engine.record import Record, Runs
from reference.experiments.study import Online


def of(figure: Figure, plan: Plan, options: Sequence[str]) -> Record:
    """The plan's record so far. `options` are the typed ones that change its runs."""
    is_borrowed = any(
        search.name not in plan.winners and not tuning.recorded(search, plan.options.scale)
        for search in plan.all_searches()
    )
    return Record(
        figure.base,
        plan.options.scale,
        options,
        common(plan),
        {name: _runs(plan, name) for name in plan.methods},
        is_borrowed,
        stream=figure.stream,
        samples=plan.options.stream.samples if figure.stream and plan.options.stream else "",
        sweep=figure.sweep,
    )


def _runs(plan: Plan, name: str) -> Runs:
    method, problem = plan.methods[name], plan.problem_of(name)
    parts = replace(plan, seeds={name: range(1)}).parts(name)
    job = parts[""][0]
    if isinstance(job, Training):
        settings, stream, steps = dict(job.settings), job.stream_settings, job.steps
    else:
        settings, stream, steps = dict(job.arguments), {}, job.arguments.get("steps", 0)
    for key in "backend", "seed", "learner":
        settings.pop(key, None)
    return Runs(
        learner=_plain(method.learner or ""),
        settings=_plain(settings),
        stream=_plain(stream),
        steps=steps,
        width=int(sum(np.sum(settings.get(key, 0)) for key in ("widths", "width", "channels"))),
        seeds=plan.seeds_of(name).stop,
        tuned=_plain(plan.tuned(name)),
        is_guest=isinstance(method.learner, GuestClass),
        is_rounded=isinstance(problem, Online) and plan.value(problem.is_rounded),
        code=[job_names.code_digest(jobs[0] for jobs in parts.values())],
    )


def common(plan: Plan) -> Settings:
    """The problem's settings and sizes, for captions."""
    problem = plan.study.problem
    found = plan.value(problem.settings)
    if isinstance(problem, Online):
        found |= {key: x for key, x in plan.options.settings.items() if key in found}
        found |= plan.value({"steps": problem.steps, "piece": problem.piece})
        found |= plan.value({**problem.stream_settings, "stream": problem.stream})
    return _plain(found)


def _plain(value: Any) -> Any:
    """The value as JSON holds it, with classes by their names, and with no path of this machine."""

    def shorten(item: dict[str, Any]) -> dict[str, Any]:
        return item | {"folder": Path(item["folder"]).name} if item.get("folder") else item

    def name(cls: Any) -> str:
        return cls.spec if isinstance(cls, GuestClass) else cls.__name__

    return json.loads(json.dumps(value, default=name), object_hook=shorten)
