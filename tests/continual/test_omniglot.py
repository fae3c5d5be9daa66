import io
import json
import shutil
import zipfile

import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given
from PIL import Image

from reference.continual import convolution
from reference.experiments.cli import main
from reference.experiments.continual import characters, figure_omniglot, omniglot
from reference.experiments.continual.reporting import IMAGES
from reference.experiments.engine.options import Options
from reference.experiments.study import Page, Results
from tests.continual import folders, oracle
from tests.continual.oracle import close, quickly, rngs
from tests.experiments.support import plan, record_of

BACKGROUND, EVALUATION = omniglot.PARTS
ONE = f"{EVALUATION}/Alphabet_(1)/character02/0004_07.png"


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def drawing(number, i):
    """White paper with a black square, whose row is the character and whose column the drawing."""
    paper = np.ones((56, 56), bool)
    paper[2 * number : 2 * number + 2, 2 * i : 2 * i + 2] = False
    return png(paper)


FILES = {
    f"{part}/Alphabet_({n // 2 % 2})/character{n % 2 + 1:02}/{n + 1:04}_{i + 1:02}.png": drawing(
        n + 4 * (part == BACKGROUND), i
    )
    for part in omniglot.PARTS
    for n in range(4)
    for i in range(20)
}


def zipped(folder, files=FILES):
    folder.mkdir(parents=True, exist_ok=True)
    for part in omniglot.PARTS:
        with zipfile.ZipFile(folder / f"{part}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name in sorted((name for name in files if part in name), reverse=True):
                archive.writestr(name, files[name])
    return folder


def unpacked(folder, files=FILES):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


both_layouts = pytest.mark.parametrize("write", [zipped, unpacked])


@both_layouts
def test_characters_and_drawings_come_in_order_with_ink_at_one(tmp_path, write):
    background, evaluation, _ = omniglot.read(write(tmp_path))
    expected = np.einsum("ny,ix->niyx", np.eye(8, 28), np.eye(20, 28)).astype("float32")
    close(np.concatenate([evaluation, background]), expected, 0)


def test_what_file_managers_make_of_the_download_reads_the_same(tmp_path):
    litter = {ONE.replace("0004", "._0004"): b"\0\5", f"{BACKGROUND}/Thumbs.db": b""}
    windows = {f"{name.split('/')[0]}/{name}": content for name, content in FILES.items()}
    plain = zipped(tmp_path / "plain")
    zipped(tmp_path / "clone/omniglot-master/python")
    places = (
        plain / f"{EVALUATION}.zip",
        tmp_path / "clone",
        unpacked(tmp_path / "windows [é]", windows | litter),
        unpacked(tmp_path / "part") / BACKGROUND,
        zipped(tmp_path / "mac", FILES | {f"__MACOSX/{k}": v for k, v in litter.items()}),
    )
    assert [omniglot.read(place)[2] for place in places] == [omniglot.read(plain)[2]] * 5


@both_layouts
def test_hidden_folders_are_skipped_unless_they_are_named(tmp_path, write):
    litter = {
        ONE.replace("0004_07", ".ipynb_checkpoints/0004_07-checkpoint"): FILES[ONE],
        f"{BACKGROUND}/__MACOSX/Alphabet_(1)/character01/._.DS_Store": b"\0\5",
    }
    zipped(tmp_path / ".cache/.Trash", {})
    littered = write(tmp_path / ".cache/set", FILES | litter).parent
    assert omniglot.read(littered)[2] == omniglot.read(write(tmp_path / "plain"))[2]


def test_linked_alphabets_are_read_once_even_in_a_loop(tmp_path):
    whole = unpacked(tmp_path / "whole")
    for alphabet in whole.glob("*/*"):
        (link := tmp_path / "links" / alphabet.relative_to(whole)).parent.mkdir(0o777, True, True)
        try:
            link.symlink_to(alphabet)
        except OSError:
            pytest.skip("making a link needs a privilege on Windows")
    expected = omniglot.read(whole)[2]
    (link / "back").symlink_to(link.parent)
    assert omniglot.read(tmp_path / "links")[2] == expected


@both_layouts
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "0004_07.png is missing"),
        (b"", "cannot read .*0004_07.png"),
        (FILES[ONE][:-30], "cannot read .*0004_07.png"),
        (FILES[ONE] + bytes(2**20), "0004_07.png: it is larger than"),
        (png(np.ones((600, 600), bool)), "0004_07.png: it has more than .* pixels"),
    ],
    ids=["missing", "empty", "truncated", "long", "large"],
)
def test_a_bad_image_is_refused_by_name(tmp_path, write, content, message):
    files = {name: x for name, x in (FILES | {ONE: content}).items() if x is not None}
    with pytest.raises(ValueError, match=message):
        omniglot.read(write(tmp_path, files))


def test_an_emptied_character_is_refused_and_a_lost_one_is_reported(tmp_path, capsys):
    folder = (unpacked(tmp_path) / ONE).parent
    shutil.copytree(folder, folder.with_name("character03"))
    omniglot.read(tmp_path)
    assert "4 and 5 characters, against 964 and 659" in capsys.readouterr().err
    folder.with_name("character04").mkdir()
    omniglot._read_once.cache_clear()
    with pytest.raises(ValueError, match="character04: its drawings are missing"):
        omniglot.read(tmp_path)


def test_a_part_that_is_named_is_read_whatever_lies_beside_it(tmp_path):
    (unpacked(tmp_path) / f"{BACKGROUND}.zip").write_bytes(b"PK")
    assert len(omniglot.read(tmp_path / BACKGROUND)[0]) == 4
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        omniglot.read(tmp_path / "absent")


@pytest.mark.parametrize("limit", ["MOST_ZIP_BYTES", "MOST_IMAGES"])
def test_an_oversized_zip_is_refused_by_name(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(omniglot, limit, 79)
    with pytest.raises(ValueError, match=f"{BACKGROUND}.zip: .* than 79"):
        omniglot.read(zipped(tmp_path))


@pytest.mark.parametrize("names", [["figure_omniglot"], ["continual"]])
@pytest.mark.parametrize("kept", [None, 0, 3000])
def test_a_missing_or_truncated_zip_stops_the_command_at_once(tmp_path, capsys, names, kept):
    path = zipped(tmp_path) / f"{EVALUATION}.zip"
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SystemExit, match="2"):
        main([*names, "--data", str(tmp_path), "--out", str(tmp_path / "out")])
    assert path.name in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_each_figure_of_a_group_takes_the_images_that_it_can_use(tmp_path):
    folders.write(tmp_path / "digits")
    zipped(tmp_path / "letters")

    def uses(path, *figures):
        options = Options(figures, "smoke", data=path)
        return [at(options)["folder"] is not None for at in (figure_omniglot.source, IMAGES.at)]

    group = "figure_omniglot", "figure_split"
    assert uses(tmp_path / "digits", *group) == [False, True]
    assert uses(tmp_path / "letters", *group) == [True, False]
    assert uses(tmp_path, *group) == [True, True]
    with pytest.raises(FileNotFoundError, match=f"{BACKGROUND}.zip"):
        uses(tmp_path / "digits", "figure_omniglot")


def test_the_figure_names_its_images_and_compares_only_the_real_ones(tmp_path, capsys):
    for name, more in ("own", ["--data", str(zipped(tmp_path))]), ("none", []):
        out = ["--out", str(tmp_path / name), "--workers", "1"]
        assert main(["figure_omniglot", "--scale", "smoke", *out, *more]) == 0
        assert ("stand-in" in capsys.readouterr().err) == (name == "none")
        claims = json.loads((tmp_path / name / "claims.json").read_bytes())["claims"]
        assert all("images other than the paper's" in claim["protocol"] for claim in claims)
        assert len(claims) == 4


def test_training_tuning_and_testing_share_no_character(tmp_path):
    source = {"folder": str(zipped(tmp_path)), "digest": omniglot.read(tmp_path)[2]}

    def rows(characters):
        return characters[:, 0].sum(axis=2).argmax(axis=1).tolist()

    pool, held_out, tested = characters.load(source | {"tuning": False}, 2)
    assert (rows(pool[:2]), rows(held_out), rows(tested)) == ([4, 5], [6, 7], [0, 1, 2, 3])
    assert len(pool) == 4 * 2
    assert rows(characters.load(source | {"tuning": True}, 2)[2]) == [6, 7]
    shutil.copy(tmp_path / f"{BACKGROUND}.zip", tmp_path / f"{EVALUATION}.zip")
    with pytest.raises(ValueError, match="changed during the run"):
        characters.load(source | {"tuning": False}, 2)


def test_the_test_is_on_drawings_that_the_head_has_not_met():
    rng = np.random.default_rng(0)
    by_class, by_drawing = np.eye(12)[:, None].repeat(20, axis=1), np.eye(240).reshape(12, 20, -1)
    assert characters.one_pass(by_class, 12, 0.1, False, rng).tolist() == [1, 1]
    close(characters.one_pass(by_drawing, 12, 0.1, False, rng), np.array([1 / 10, 1 / 12]))


def test_the_authors_head_starts_at_random_and_is_tested_on_other_drawings():
    rng = np.random.default_rng(0)
    by_class, by_drawing = np.eye(12)[:, None].repeat(20, axis=1), np.eye(240).reshape(12, 20, -1)
    assert characters.authors_pass(9 * by_class, 12, 0.05, rng) == 1
    assert characters.authors_pass(9 * by_class, 12, 0, rng) < 0.2
    assert characters.authors_pass(9 * by_drawing, 12, 0.05, rng) < 0.2


def test_a_fast_head_forgets_on_overlapping_features_unless_the_images_are_shuffled():
    rng, features = np.random.default_rng(0), (np.eye(10) + 0.3)[:, None].repeat(20, axis=1)
    ordered, shuffled = (characters.one_pass(features, 10, 1, x, rng)[-1] for x in (False, True))
    assert ordered < 0.5 < 0.9 < shuffled


def test_the_heads_rates_do_not_depend_on_the_tested_characters(monkeypatch):
    pool, held_out, tested = np.split(omniglot.stand_in(15, np.random.default_rng(0)), 3)
    results = []
    for last in tested, 0 * tested:
        monkeypatch.setattr(characters, "load", lambda *_, last=last: (pool, held_out, last))
        results.append(characters.run(0, {"tuning": False}, [4] * 4, 0, 5, 1))
    assert np.array_equal(results[0]["head_rates"], results[1]["head_rates"])
    assert results[0]["accuracy"][-1] > results[1]["accuracy"][-1] == 1 / 5


@pytest.mark.parametrize(("accuracy", "verdict"), [(0.69, "fails"), (0.71, "holds")])
def test_the_official_images_are_held_to_the_target(tmp_path, monkeypatch, accuracy, verdict):
    monkeypatch.setattr(omniglot, "OFFICIAL", omniglot.read(zipped(tmp_path))[2])
    result = {
        "accuracy": np.full((3, 20), accuracy),
        "classes": np.full(3, 200),
        "authors": np.ones(3),
        **dict.fromkeys(("activity", "fast", "head_rates"), np.ones((3, 3))),
    }
    planned = plan("figure_omniglot", scale="thesis", data=tmp_path, methods=["OML-2019"])
    record = record_of(planned, result)
    assert str(tmp_path) not in repr(record)
    page = Page(Results(planned.study, record))
    figure_omniglot.report(page.results, page)
    (claim,) = page.claims
    assert (claim.id, claim.verdict) == ("omniglot-200", verdict)


@quickly
@given(rngs)
def test_pretrainings_gradient_matches_the_oracles(rng):
    head, r, classes = rng.normal(size=(3, 5)), rng.normal(size=(4, 3)), np.array([4, 1])
    gradient = characters.pretraining(head.copy())(r, classes, 0.1)
    oracle.check_gradient(
        gradient, lambda r: oracle.cross_entropy(anp.dot(r, head), [4, 1, 4, 1]), r, rng
    )


def test_meta_training_helps_with_characters_that_it_never_saw():
    rng = np.random.default_rng(0)
    pool, unseen = np.split(omniglot.stand_in(70, rng), [40])
    layers = convolution.initialize((1, 4, 4, 4, 8), rng)

    def least_error():
        features, rates = characters.encode(layers, unseen), characters.HEAD_RATES[::2]
        return 1 - max(characters.one_pass(features, 30, rate, False, rng)[-1] for rate in rates)

    before = least_error()
    characters.train(layers, pool, characters.oml(0.1), np.full(60, 0.01), rng)
    assert least_error() < before / 2
