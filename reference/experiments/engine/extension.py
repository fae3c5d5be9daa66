"""`--extend`: training only the seeds and methods that a figure's record lacks, and adding them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from reference.experiments.engine import record, store
from reference.experiments.engine.console import say
from reference.experiments.engine.options import FLAGS, flag_of
from reference.experiments.engine.record import UNKNOWN, Record, Runs
from reference.experiments.engine.tasks import Task


def extending(task: Task) -> Task:
    """The task without the seeds that its folder holds, and with the winners that they had.

    A guest that is given again is run whole, since it may have been edited.
    """
    file, plan = record.path(task.home(), task.figure.name), task.plan
    if not file.exists():
        return task
    old = record.read(file)
    most = old.most_seeds()
    kept = {name: x for name, x in old.runs.items() if not (x.is_guest and name in plan.methods)}

    # Methods that do not run now must fit the options too, since the figure states them for all.
    ours = [name for name in kept if name in plan.study.methods]
    of_kept = plan.of_methods(ours)
    for name in of_kept.methods.keys() & kept.keys():
        for part, search in of_kept.searches(name).items():
            if part in kept[name].tuned:
                plan.winners[search.name] = kept[name].tuned[part]
    now = replace(task, plan=of_kept).outline()
    old = replace(old, runs=kept)
    if difference := _difference(old, now):
        raise ValueError(
            f"--extend: the runs in {file} differ from these in {difference}. To extend a figure "
            "that went to a subfolder, give that as --out"
        )

    seeds = {}
    for name in plan.methods:
        if name in kept:  # It gains seeds only if more are asked for.
            done = kept[name].seeds
            seeds[name] = range(done, max(done, plan.options.seeds or 0))
        else:
            seeds[name] = range(plan.options.seeds or most)
    if any(seeds.values()):
        remarks = _remarks_on_code(old, now)
        for remark in remarks:
            say(f"{task.figure.name} will pool {remark}.")
        old = replace(old, remarks=list(dict.fromkeys([*old.remarks, *remarks])))
    return replace(task, plan=replace(plan, seeds=seeds), earlier=old)


def joined(old: Record, new: Record, order: Iterable[str]) -> Record:
    """The runs of both records, with the methods in this order."""
    runs = {**old.runs, **new.runs}
    for name in old.runs.keys() & new.runs.keys():
        runs[name] = _joined_runs(old.runs[name], new.runs[name])
    return replace(
        new,
        runs={name: runs[name] for name in dict.fromkeys([*order, *runs]) if name in runs},
        options=_joined_options(old, new),
        is_borrowed=old.is_borrowed or new.is_borrowed,
        remarks=old.remarks,
    )


def _difference(old: Record, new: Record) -> str:
    """What keeps the two from being more seeds or methods of one experiment, if anything."""
    pairs: dict[str, tuple[Any, Any]] = {"scale": (old.scale, new.scale)}
    pairs["swept values"] = list(old.sweep), list(new.sweep)
    pairs |= {key: (old.common.get(key), value) for key, value in new.common.items()}
    if old.stream:
        pairs["the stream's samples"] = old.samples or "not recorded", new.samples
    for name in (name for name in old.runs if name in new.runs):
        for key in "learner", "settings", "stream", "steps":
            pairs[f"{name}'s {key}"] = getattr(old.runs[name], key), getattr(new.runs[name], key)
    for key, (was, now) in pairs.items():
        if _without_folders(was) != _without_folders(now):
            return f"{key}: {was} against {now}"
    return ""


def _without_folders(value: Any) -> Any:
    """Images are told apart by their digest, wherever they lie."""
    if not isinstance(value, dict):
        return value
    return {key: _without_folders(item) for key, item in value.items() if key != "folder"}


def _remarks_on_code(old: Record, now: Record) -> list[str]:
    """Which of our methods in the record did not come from today's code, or may not have."""
    unknown, other = [], []
    for name in (name for name in old.runs if name in now.runs):
        digests = set(old.runs[name].code) - set(now.runs[name].code)
        if UNKNOWN in digests:
            unknown.append(old.name(name))
        if digests - {UNKNOWN}:
            other.append(old.name(name))
    remarks = []
    if other:
        remarks.append(f"earlier runs of {', '.join(other)} that came from other code")
    if unknown:
        remarks.append(f"earlier runs of {', '.join(unknown)} whose code is unknown")
    return remarks


def _joined_runs(old: Runs, new: Runs) -> Runs:
    if not new.arrays:  # It has no further seed.
        return old
    was, now = ({part: sorted(x) for part, x in each.arrays.items()} for each in (old, new))
    if was != now:
        raise ValueError(f"--extend: the folder's runs measured {was}, and these {now}")
    arrays = {part: store.joined([old.arrays[part], x]) for part, x in new.arrays.items()}
    return replace(new, arrays=arrays, code=list(dict.fromkeys([*old.code, *new.code])))


def _joined_options(old: Record, new: Record) -> list[str]:
    """Each option once, with its latest value. `--seeds` is that of the record that has more."""
    larger = new if new.most_seeds() > old.most_seeds() else old
    latest = {_subject(option): option for option in (*old.options, *new.options)}
    options = [option for option in latest.values() if flag_of(option) != "--seeds"]
    options += [option for option in larger.options if flag_of(option) == "--seeds"]
    return sorted(options, key=lambda option: FLAGS.index(flag_of(option)))


def _subject(option: str) -> str:
    """What a typed option gives a value to: its flag, one setting, or the place of one guest."""
    return (
        option.partition("=")[0] if flag_of(option) in ("--set", "--learner") else flag_of(option)
    )
