import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import hedgerow
from hedgerow import HedgerowError
from hedgerow.errors import Notice
from hedgerow.images import likeness
from hedgerow.images.pictures import Frame, find_pictures

pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

CLASSES = ("<upright>", "level", "spot")


def drawn(name, rng, side=16):
    cells, (row, column) = (
        rng.integers(0, 60, (side, side, 3), np.uint8),
        rng.integers(2, side - 5, 2),
    )
    rows, columns = slice(row, row + 3), slice(column, column + 3)
    cells[
        slice(None) if name == "<upright>" else rows, slice(None) if name == "level" else columns
    ] = 240
    return cells


def folder_of(path, count, seed):
    rng = np.random.default_rng(seed)
    for name in CLASSES:
        (path / name).mkdir(parents=True)
        for number in range(count):
            image = Image.fromarray(drawn(name, rng)).resize((16, 16) if number % 3 else (24, 20))
            image.convert(("RGB", "L", "P", "RGBA")[number % 4]).save(path / name / f"{number}.png")
    return path


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("pictures")
    return folder_of(home / "old", 30, 0), folder_of(home / "new", 8, 1)


@pytest.fixture(scope="module")
def model_file(folders):
    path = folders[0].parent / "model"
    hedgerow.train(folders[0], epochs=10, out=path, report=path.with_name("page.html"), jobs=1)
    return path


def in_onnx(content, pixels):
    import onnxruntime

    return onnxruntime.InferenceSession(content).run(
        None, {"pixels": pixels.transpose(0, 2, 3, 1).copy()}
    )[0]


def test_a_net_learns_and_every_verb_takes_a_folder(model_file, folders, run):
    page = model_file.with_name("page.html").read_text()
    assert all(own in page for own in ("Learning curves", "Confusion matrix", "data:image/jpeg"))
    assert "<upright>" not in page
    table = pl.read_csv(run("predict", model_file, folders[1]).stdout.encode())
    accuracy = (table["image"].str.split("/").list.first() == table["prediction"]).mean()
    assert accuracy > 0.9
    assert json.loads(run("evaluate", model_file, folders[1], "--json").stdout)["score"] == accuracy
    assert run("explain", model_file, folders[1], "--out", "looks.html").exit_code == 0
    assert Path("looks.html").read_text().count("<img") == 48
    assert "a model of pictures" in run("drift", model_file, "rows.csv").stderr


def test_the_net_looks_where_the_thing_is(model_file, tmp_path):
    cells = np.full((2, 16, 16), 30, np.uint8)
    cells[0, 2:5], cells[1, 11:14] = 240, 240
    np.savez(path := tmp_path / "two.npz", x=cells)
    found = hedgerow.explain(model_file, path).table
    assert found["prediction"].to_list() == ["level"] * 2
    assert [own.split()[0] for own in found["looked_at"]] == ["top", "bottom"]


def test_weights_are_saved_whole_and_exported(model_file, folders):
    model = hedgerow.load(model_file)
    expected = model.predict_proba(folders[1])
    found = in_onnx(hedgerow.export(model_file, "onnx"), model.read(folders[1]).pixels)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    again = hedgerow.train(folders[0], epochs=10, jobs=1)
    np.testing.assert_allclose(again.predict_proba(folders[1]), expected, atol=1e-5)


def test_modes_and_rotation_give_one_picture_and_bad_files_are_listed(tmp_path, rng, monkeypatch):
    cells = drawn("level", rng)[..., 0]
    upright, exif = Image.fromarray(cells), Image.Exif()
    exif[0x0112] = 6
    upright.save(tmp_path / "a.png")
    upright.rotate(90).save(tmp_path / "b.PNG", exif=exif)
    Image.fromarray(cells.astype(np.uint16) * 257).save(tmp_path / "c.png")
    upright.convert("CMYK").save(tmp_path / "d.tif")
    upright.convert("LA").save(tmp_path / "e.png")
    (tmp_path / "f.png").write_bytes((tmp_path / "a.png").read_bytes()[:90])
    (tmp_path / "notes.txt").write_text("shot on Monday")
    Image.new("1", (200, 200)).save(tmp_path / "vast.png")
    monkeypatch.setattr("hedgerow.images.pictures.MOST_PIXELS", 30_000)
    faults = r"f.png \(unreadable.*notes.txt \(no picture.*vast.png \(over the limit"
    with pytest.warns(Notice, match=faults):
        loaded = find_pictures(tmp_path)[0].load(Frame(16, 1), 2, lambda step: None)
    np.testing.assert_array_equal(loaded.pixels[:, 0], [cells] * 5)


@pytest.mark.parametrize("cause", ["the budget", "Ctrl-C"])
def test_a_run_that_is_cut_short_keeps_its_best_weights(cause, folders, tmp_path, request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    def press(step):
        if cause == "Ctrl-C" and "epoch 12 " in step:
            os.kill(os.getpid(), signal.SIGINT)

    budget = 1.5 if cause == "the budget" else None
    model = hedgerow.train(
        folders[0],
        epochs=60 if budget is None else 10**6,
        budget=budget,
        on_progress=press,
        out=tmp_path / "model",
        jobs=1,
    )
    assert f"cut short by {cause}" in str(model)
    assert hedgerow.load(tmp_path / "model").score_estimate == model.score_estimate


def test_a_pretrained_body_needs_no_folder_or_network_once_saved(folders, tmp_path):
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
    body = transformers.Dinov2Model(
        transformers.Dinov2Config(image_size=32, initializer_range=0.2, **sizes)
    )
    body.save_pretrained(home := tmp_path / "body")
    model = hedgerow.train(
        folders[0], pretrained=str(home), out=tmp_path / "model", report=tmp_path / "page.html"
    )
    assert hedgerow.evaluate(model, folders[1]).score > 0.55
    (home / "model.safetensors").rename(home / "pytorch_model.bin")
    loaded = hedgerow.load(tmp_path / "model")
    np.testing.assert_allclose(
        loaded.predict_proba(folders[1]), model.predict_proba(folders[1]), atol=1e-5
    )
    with pytest.raises(HedgerowError, match="safetensors"):
        hedgerow.train(folders[0], pretrained=str(home))


def test_dinov2_learns_from_a_few_pictures(tmp_path):
    try:
        model = hedgerow.train(
            folder_of(tmp_path / "few", 5, 2), pretrained="facebook/dinov2-small"
        )
    except HedgerowError as error:
        pytest.skip(str(error))
    assert hedgerow.evaluate(model, folder_of(tmp_path / "new", 3, 3)).score > 0.85


def test_a_gan_learns_classes_and_can_be_sampled_again(run):
    digits = load_digits(n_class=3)
    np.savez("digits.npz", x=digits.images / 16, y=digits.target)
    words = (
        "--steps",
        250,
        "--count",
        12,
        "--save",
        "gan",
        "--report",
        "page.html",
        "--jobs",
        1,
        "--json",
    )
    found = json.loads(run("generate", "digits.npz", "--out", "first", *words).stdout)
    assert (found["classes_found"], found["copies"]) == (3, 0)
    assert found["agreement"] > 0.8
    assert found["distance"] < found["distance_of_noise"] / 2
    assert run("generate", "gan", "--out", "second", "--count", 12).exit_code == 0
    names = sorted(own.relative_to("first") for own in Path("first").rglob("*.png"))
    assert len(names) == 13
    for name in names:
        with Image.open("first" / name) as first, Image.open("second" / name) as second:
            np.testing.assert_allclose(np.asarray(first, int), np.asarray(second, int), atol=1)
    assert "already there" in run("generate", "gan", "--out", "first").stderr


def test_copies_are_caught_and_the_distance_is_frechets(rng):
    pixels = rng.integers(0, 256, (300, 1, 8, 8), np.uint8)
    of_held, of_copies = (
        likeness.nearest(own, pixels, np.arange(200))[0] for own in (pixels[200:], pixels[:50] | 1)
    )
    assert likeness.copying(of_copies, of_held)[1] == 1
    cloud = rng.normal(size=(5000, 4))
    assert likeness.frechet(cloud, 3 * cloud + 1)[0] == pytest.approx(1 + (3 - 1) ** 2, rel=0.05)


def test_what_cannot_be_trained_on_is_named(tmp_path, folders):
    with pytest.raises(HedgerowError, match="one subfolder for each"):
        hedgerow.train(folders[0] / "spot")
    np.savez(path := tmp_path / "odd.npz", x=np.zeros((5, 7)), y=np.arange(5))
    with pytest.raises(HedgerowError, match=r"has the shape \(5, 7\)"):
        hedgerow.train(path)


def test_pixels_a_little_out_of_range_and_folders_of_splits(tmp_path):
    np.savez(path := tmp_path / "over.npz", x=np.resize([-0.01, 0.4, 1.0001, 0], (1, 8, 8)))
    pixels = find_pictures(path)[0].load(Frame(8, 1), 1, lambda step: None).pixels
    assert pixels[0, 0, 0, :3].tolist() == [0, 102, 255]
    for name in ("seg_train", "seg_test", "seg_pred"):
        folder_of(tmp_path / "all" / name, 1, 0)
    assert [set(own.labels) for own in find_pictures(tmp_path / "all")] == [set(CLASSES)] * 2
