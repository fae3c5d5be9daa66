import io
import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest

from reference import crosscheck
from tests.crosscheck.support import first_order_window, right_window, small


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    crosscheck.check(first_order_window, "window", **small("window")).save(folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def solve(folder, convert=np.asarray):
    """Write the right outputs for the only case. Returns where they are, and what."""
    (case,) = (folder / "cases").iterdir()
    outputs = right_window({path.stem: np.load(path) for path in (case / "inputs").iterdir()})
    for name, array in outputs.items():
        np.save(folder / "results" / case.name / name, convert(array))
    return folder / "results" / case.name, outputs


def npy(array=None, shape=None):
    file = io.BytesIO()
    if shape is None:
        np.save(file, array)
    else:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
    return file.getvalue()


def edit_manifest(folder, change):
    content = json.loads((folder / "manifest.json").read_text())
    change(content)
    (folder / "manifest.json").write_text(json.dumps(content))


def test_a_saved_case_fails_again_in_the_same_way_and_passes_once_mended(saved):
    original = crosscheck.check(first_order_window, "window", **small("window"))
    again = crosscheck.replay(first_order_window, saved)
    assert (again.failure, again.mistakes) == (original.failure, ["first_order"])
    assert crosscheck.replay(right_window, saved).passed


def test_export_writes_the_cases_and_their_answers(tmp_path):
    crosscheck.export("vtrace", tmp_path, seed=3, precision="float16")
    content = json.loads((tmp_path / "manifest.json").read_text())
    assert (content["version"], content["operation"], content["precision"]) == (
        1,
        "vtrace",
        "float16",
    )
    cases = crosscheck.cases("vtrace", seed=3, precision="float16")
    for case, entry in zip(cases, content["cases"], strict=True):
        for part, arrays in (
            ("inputs", case.inputs),
            ("expected", crosscheck.expected("vtrace", case.inputs)),
        ):
            for name, array in arrays.items():
                stored = np.load(tmp_path / "cases" / case.name / part / f"{name}.npy")
                np.testing.assert_array_equal(stored, array, strict=True)
                assert tuple(entry[part][name]) == array.shape
    with pytest.raises(ValueError, match="not an empty folder"):
        crosscheck.export("vtrace", tmp_path)


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, np.atleast_1d, lambda x: np.array(x, ">f4")]
)
def test_results_are_accepted_as_people_save_them(folder, convert):
    solve(folder, convert)
    report = crosscheck.compare(folder)
    assert (report.passed, report.precision) == (True, "float32"), report


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_results_may_be_one_npz_for_each_case_in_another_folder(folder, tmp_path, save):
    place, outputs = solve(folder)
    save(tmp_path / place.name, **outputs)
    assert crosscheck.compare(folder, tmp_path).passed
    save(place, **outputs)
    assert "remove one of them" in crosscheck.compare(folder).failure.message


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy(np.ones(5))[:-3], "is truncated"),
        (b"", "cannot be read"),
        (pickle.dumps(np.ones(5)), "magic string"),
        (npy(np.ones(5, object)), "pickled objects"),
        (npy(shape=(10**13,)), "has shape (10000000000000,)"),
        (npy(np.zeros(5, "V2")), "save bfloat16 as float32"),
    ],
    ids=["truncated", "empty", "pickle", "objects", "huge", "bfloat16"],
)
def test_a_damaged_result_is_refused_by_name(folder, content, words, zipped):
    place, _ = solve(folder)
    (place / "next_head.npy").write_bytes(content)
    if zipped:
        with zipfile.ZipFile(place.with_suffix(".npz"), "w") as archive:
            for path in list(place.iterdir()):
                archive.write(path, path.name)
                path.unlink()
    failure = crosscheck.compare(folder).failure
    assert (
        failure.array == "next_head" and words in failure.message and "next_head" in failure.message
    )


def test_missing_results_fail(folder):
    assert "no results" in crosscheck.compare(folder).failure.message
    place, _ = solve(folder)
    (place / "loss.npy").rename(place / "losses.npy")
    assert "'losses' a misspelling" in crosscheck.compare(folder).failure.message
    shutil.rmtree(place)
    place.with_suffix(".npz").write_bytes(b"PK\x03\x04")
    assert "not a whole .npz" in crosscheck.compare(folder).failure.message


def test_a_manifest_with_no_cases_is_not_a_pass(folder):
    edit_manifest(folder, lambda content: content["cases"].clear())
    assert not crosscheck.compare(folder).passed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_is_read(folder, encoding):
    path = folder / "manifest.json"
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert crosscheck.replay(right_window, folder).passed


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(version=2), "version 2"),
        (lambda m: m.pop("operation"), "'operation' is missing"),
        (lambda m: m.update(operation="adam"), "inputs of adam: missing"),
        (lambda m: m.update(cases={}), "must be of type list"),
        (lambda m: m.update(padding=" " * 2**20), "larger than the limit"),
        (lambda m: m["cases"].append(m["cases"][0]), "two cases"),
        (lambda m: m["cases"][0].update(name="../up"), "only letters"),
        (lambda m: m["cases"][0]["inputs"].update(head=[10**12]), "more than the limit"),
        (lambda m: m["cases"][0]["inputs"].update(head=[4]), "head has shape"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_cause(folder, change, words):
    edit_manifest(folder, change)
    with pytest.raises(ValueError, match=f"manifest.json.*{words}"):
        crosscheck.compare(folder)


@pytest.mark.parametrize("existed", [False, True])
def test_a_failed_export_names_the_file_and_can_be_tried_again(tmp_path, monkeypatch, existed):
    folder, save = tmp_path if existed else tmp_path / "new", np.save

    def until_full(path, array):
        if path.parts[-3:] == ("k3", "expected", "targets.npy"):
            raise OSError("3 requested and 0 written")
        save(path, array)

    with monkeypatch.context() as patch:
        patch.setattr(np, "save", until_full)
        with pytest.raises(OSError, match=r"0 written.*k3.expected.targets\.npy"):
            crosscheck.export("vtrace", folder)
    assert list(tmp_path.iterdir()) == []
    crosscheck.export("vtrace", folder)


def test_cases_that_could_not_be_read_back_are_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("reference.crosscheck.files.MAX_NUMBERS", 100)
    with pytest.raises(ValueError, match="limit of 100 numbers"):
        crosscheck.export("vtrace", tmp_path / "new")
    assert list(tmp_path.iterdir()) == []


def test_files_too_give_the_precision_of_wrong_shapes_and_refuse_near_names(folder):
    place, _ = solve(folder, lambda x: x[None, None])
    assert crosscheck.compare(folder).precision == "float32"
    solve(folder)
    np.save(place / "notes.npy", np.array([{}]))
    assert crosscheck.compare(folder).passed
    np.save(place / "nexthead.npy", 0)
    assert "a misspelling of 'next_head'" in crosscheck.compare(folder).failure.message
