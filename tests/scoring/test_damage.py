"""A damaged bundle is refused by name, whichever file it is and whatever befell it."""

import shutil
from pathlib import Path

import pytest

import mobility_core as mc
from tests.toys import walkers

FILES = ["bundle.json", "cells.parquet", "presence.npz", "model/model.json", "model/domain.json", "model/state.npz"]


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def emptied(file):
    file.write_bytes(b"")


def one_bit_flipped(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """By their format."""
    folder = tmp_path_factory.mktemp("bundles")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", folder)
    return {1: folder / "gmm", 2: mc.train("gmm", mc.prepare(walkers(300), window=2)).save(folder / "new").folder}


def refusal(bundle, tmp_path, name, harm):
    copy = shutil.copytree(bundle, tmp_path / "my bundle")
    mc.load(copy)
    harm(copy / name)
    with pytest.raises(mc.DataError, match="my bundle is damaged") as refused:
        mc.load(copy)
    return str(refused.value)


@pytest.mark.parametrize("harm", [cut_short, emptied, one_bit_flipped, Path.unlink])
@pytest.mark.parametrize("name", FILES)
def test_any_change_to_a_file_is_found(bundles, tmp_path, name, harm):
    assert name in refusal(bundles[2], tmp_path, name, harm)


@pytest.mark.parametrize("harm", [cut_short, one_bit_flipped, Path.unlink])
def test_the_checksums_themselves_are_needed(bundles, tmp_path, harm):
    refusal(bundles[2], tmp_path, "checksums.json", harm)


@pytest.mark.parametrize("harm", [cut_short, emptied, Path.unlink])
@pytest.mark.parametrize("name", FILES)
def test_the_files_of_format_1_must_open(bundles, tmp_path, name, harm):
    assert name in refusal(bundles[1], tmp_path, name, harm)


@pytest.mark.parametrize("name", ["model/model.json", "model/domain.json", "model/state.npz"])
def test_what_a_model_of_format_1_learned_is_checked(bundles, tmp_path, name):
    refusal(bundles[1], tmp_path, name, one_bit_flipped)
