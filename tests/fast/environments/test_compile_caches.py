"""Compile caches that outlast a checkout."""

import os
from pathlib import Path

import pytest

from kernelgrid.environments.compile_caches import compile_caches
from kernelgrid.protocol.inventory import Inventory, Package
from support.machines import put


@pytest.fixture
def caches(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELGRID_CACHE_DIR", str(tmp_path / "lasting"))

    def open_them(setup="a", checkout="one", **packages):
        return compile_caches(tmp_path / checkout, "cpu", setup, Inventory({}, packages))

    return open_them


def compile_into(variables, name="kernel"):
    return put(Path(variables["TRITON_CACHE_DIR"]), name)


def test_another_checkout_finds_them_but_not_another_setup(caches):
    with caches() as first, caches(checkout="two") as second, caches("b") as other:
        assert first["TRITON_CACHE_DIR"] == second["TRITON_CACHE_DIR"] != other["TRITON_CACHE_DIR"]


def test_another_image_has_other_caches(caches, monkeypatch):
    with caches() as first:
        monkeypatch.setenv("KERNELGRID_CONTAINER", "vendor/pytorch:2")
        with caches() as second:
            assert first["TRITON_CACHE_DIR"] != second["TRITON_CACHE_DIR"]


def test_without_the_variable_they_stay_in_the_checkout(caches, tmp_path, monkeypatch):
    monkeypatch.delenv("KERNELGRID_CACHE_DIR")
    with caches() as variables:
        kernel = compile_into(variables)
    assert kernel.is_relative_to(tmp_path / "one")
    with caches("b"):
        assert not kernel.exists()


def test_old_ones_go_unless_they_are_in_use_or_not_ours(caches, tmp_path):
    foreign, kernels = put(tmp_path, "lasting/cpu/notes/file"), []
    with caches("busy") as variables:
        busy = compile_into(variables)
        os.utime(busy.parents[1] / ".kernelgrid-cache", (0, 0))
        for age, setup in enumerate("abcd", 1):
            with caches(setup) as variables:
                kernels.append(compile_into(variables))
            os.utime(kernels[-1].parents[1] / ".kernelgrid-cache", (age, age))
    assert [kernel.exists() for kernel in kernels] == [False, True, True, True]
    assert busy.exists()
    assert foreign.exists()


def test_a_compilers_lock_goes_once_no_job_can_hold_it(caches):
    with caches() as variables:
        lock, kernel = compile_into(variables, "build/lock_module_norm"), compile_into(variables)
        with caches(checkout="two"):
            assert lock.exists()
    with caches():
        assert (lock.exists(), kernel.exists()) == (False, True)


@pytest.mark.parametrize(("folder", "lasts"), [("", True), ("/src/aiter", False), (None, False)])
def test_binaries_that_go_by_name_last_only_for_a_released_package(caches, tmp_path, folder, lasts):
    packages = {} if folder is None else {"amd-aiter": Package(["aiter"], folder, False, [])}
    with caches(**packages) as variables:
        assert Path(variables["AITER_JIT_DIR"]).is_relative_to(tmp_path / "lasting") is lasts
        assert Path(variables["TORCH_EXTENSIONS_DIR"]).is_relative_to(tmp_path / "one")
