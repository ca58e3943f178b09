"""A short run of `fuzzing.py`, and the inputs on which longer runs have failed."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import hedgerow
from fixtures.make import FOLDER
from hedgerow import HedgerowError
from hedgerow.models.archive import open_archive, write_archive


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_damaged_input_gives_a_result_or_a_clear_error():
    cases = ["models=100", "tables=40", "requests=100"]
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), "0", *cases]
    found = json.loads(subprocess.check_output(command))
    assert [own["faults"] for own in found.values()] == [{}] * 3
    assert all(own["accepted"] > 5 < own["refused"] for own in found.values())


def test_many_comments_above_one_column(read):
    assert read("# note\n" * 50 + "size\n1\n2\n", header_row=51)["size"].to_list() == [1, 2]


def test_an_arrays_header_that_never_closes(tmp_path):
    path = tmp_path / "model"
    with zipfile.ZipFile(FOLDER / "svm.hedgerow") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"), }", b"), {"))
    with pytest.raises(HedgerowError, match="damaged"):
        hedgerow.load(path)


def test_classes_of_both_text_and_numbers(tmp_path):
    with open_archive(FOLDER / "svm.hedgerow") as document:
        document["pipeline"]["outcome"]["classes"] = [[0.5, "yes"]]
        write_archive(tmp_path / "model", document)
    with pytest.raises(HedgerowError, match="damaged"):
        hedgerow.load(tmp_path / "model")


def test_a_class_that_the_target_lacks(credit_csv, tmp_path):
    hedgerow.train(credit_csv, "class", models="cart", out=tmp_path / "m")
    with open_archive(tmp_path / "m") as document:
        document["target"]["columns"][0]["levels"] = ["bad", "other"]
        write_archive(tmp_path / "damaged", document)
    with pytest.raises(HedgerowError, match="a class is missing"):
        hedgerow.load(tmp_path / "damaged")
