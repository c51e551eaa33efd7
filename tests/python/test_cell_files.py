"""Strings, dates, records and ragged rows in the formats that the library itself reads."""

import gzip
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import tstore

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

WORDS = ["cat", "près", "", "=1+1", "7"]
DAYS = np.array(["2031-03-01", "NaT", "1900-01-01"], "M8[s]")
RECORDS = np.array([(1, b"ab", [1.5, 2]), (2, b"c", [3, 4])], [("id", ">i4"), ("tag", "S3"), ("at", "f4", 2)])


def contents(store):
    return {name: store[name][...].tolist() for name in store}


def fields_under(name):
    return {f"{name}/{field}": RECORDS[field].tolist() for field in RECORDS.dtype.names}


def test_npz(store, tmp_path):
    np.savez(tmp_path / "a.npz", words=np.array(WORDS, ">U5"), days=DAYS, r=RECORDS)
    tstore.import_file(store, tmp_path / "a.npz", strict=True)
    assert contents(store) == {"words": WORDS, "days": DAYS.tolist()} | fields_under("r")
    tstore.export_file(store, tmp_path / "b.npz")
    with np.load(tmp_path / "b.npz") as back:
        assert {name: array.tolist() for name, array in back.items()} == contents(store)


def test_hdf5(store, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("words", data=WORDS, dtype=h5py.string_dtype(), compression="gzip", chunks=(2,))
        file["r"] = RECORDS
        file.create_dataset("rows", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2]
    tstore.import_file(store, tmp_path / "a.h5", strict=True)
    assert contents(store) == {"words": WORDS, "rows": [[1, 2], []]} | fields_under("r")
    tstore.export_file(store, tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5") as back:
        assert (back["words"].asstr()[:].tolist(), back["rows"][0].tolist()) == (WORDS, [1, 2])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("zipped", [False, True])
def test_zarr(store, tmp_path, version, zipped):
    source = tmp_path / "a.zarr"
    group = zarr.create_group(source, zarr_format=version)
    group.create_array("words", data=np.array(WORDS, np.dtypes.StringDType()), chunks=(2,))
    group.create_array("fixed", data=np.array(WORDS), chunks=(3,))
    group.create_array("days", data=DAYS)
    group.create_array("r", data=np.array([(1, 2.5)], [("a", "i2"), ("b", "f8")]))
    tstore.import_file(store, shutil.make_archive(source, "zip", source) if zipped else source, strict=True)
    assert contents(store) == {"words": WORDS, "fixed": WORDS, "days": DAYS.tolist(), "r/a": [1], "r/b": [2.5]}
    tstore.export_file(store, tmp_path / "b.zarr")
    assert {name: zarr.open_array(tmp_path / "b.zarr" / name)[...].tolist() for name in store} == contents(store)


@pytest.mark.parametrize("suffix", [".npy", ".h5", ".zarr", ".parquet", ".arrow"])
@pytest.mark.parametrize(
    "data", [WORDS, [b"\xff\0a", b""], DAYS, DAYS - DAYS[0]], ids=["text", "bytes", "date", "duration"]
)
def test_each_type_goes_there_and_back(store, tmp_path, suffix, data):
    before = store.create("x", data=data)[...]
    tstore.export_file(store, tmp_path / f"x{suffix}")
    (name,) = tstore.import_file(store, tmp_path / f"x{suffix}", prefix="back/")
    assert store[name][...].tolist() == before.tolist()


@pytest.mark.parametrize("suffix", [".npy", ".h5", ".zarr"])
def test_a_missing_text_is_not_exported_as_an_empty_one(store, tmp_path, suffix):
    store.create("x", data=["a", None])
    with pytest.raises(ValueError, match="1 missing value"):
        tstore.export_file(store, tmp_path / f"x{suffix}")


def read_csv(store, tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    tstore.import_file(store, tmp_path / "t.csv", overwrite=True, **options)


@pytest.mark.parametrize(
    "days",
    [
        ("2031-03-01", "2031-12-25"),
        ("2031/03/01", "2031/12/25"),
        ("3/1/2031", "12/25/2031"),
        ("01.03.2031", "25.12.2031"),
        ("1-Mar-2031", "25-Dec-2031"),
        ('"March 1, 2031"', '"December 25, 2031"'),
        ("2031-03-01 00:00:00", "2031-12-25 00:00:00"),
        ("2031-03-01T01:00+01:00", "2031-12-25T00:00Z"),
    ],
    ids=str,
)
def test_csv_dates_in_their_usual_spellings(store, tmp_path, days):
    read_csv(store, tmp_path, "day,n\n{},1\n,2\n{},4\n".format(*days))
    np.testing.assert_array_equal(store["t.day"][:], np.array(["2031-03-01", "NaT", "2031-12-25"], "M8[D]"))


def test_an_ambiguous_date_names_its_place(store, tmp_path):
    text = "day,n\n01/02/2031,1\n03/04/2031,2\n"
    with pytest.raises(ValueError, match=r"line 2 has '01/02/2031' in column 1.*--date-order"):
        read_csv(store, tmp_path, text)
    read_csv(store, tmp_path, text, date_order="dmy")
    assert str(store["t.day"][0]) == "2031-02-01"


def test_a_table_goes_through_csv_and_gzip(store, tmp_path):
    table = pd.DataFrame({"who": ['a,"b"\nc', None, "=1+1"], "ok": [True, False, True], "n": [1, 5, 2], "day": DAYS})
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode()))
    tstore.import_file(store, tmp_path / "t.csv.gz", columns=True)
    expected = contents(store)
    assert (expected["t/who"], expected["t/n"], store["t/ok"].dtype) == (['a,"b"\nc', None, "=1+1"], [1, 5, 2], bool)
    tstore.export_file(store, tmp_path / "t.csv")
    assert ",=1" not in (tmp_path / "t.csv").read_text()
    tstore.import_file(store, tmp_path / "t.csv", columns=True, append=True)
    assert contents(store) == {name: cells * 2 for name, cells in expected.items()}


def test_another_store(store, tmp_path):
    with tstore.open(tmp_path / "old.tstore", "x") as old:
        old.create("rows", data=tstore.RaggedArray([1, 2, 3], [0, 1, 3]), attrs={"a": 1})
        old.create("words", data=["a", None])
        old.create("other", data=[1])
    tstore.import_file(store, tmp_path / "old.tstore", only=["rows", "words"])
    assert (contents(store), store["rows"].attrs["a"]) == ({"rows": [[1], [2, 3]], "words": ["a", None]}, 1)
    with pytest.raises(tstore.NotFoundError, match="'absent'"):
        tstore.import_file(store, tmp_path / "old.tstore", only=["absent"])


def test_the_parts_of_a_csv_table_stay_in_step(store, tmp_path):
    def append(text):
        (tmp_path / "t.csv").write_text(text)
        tstore.import_file(store, tmp_path / "t.csv", append=True)

    append("n\n1\n")
    append("n,code,day\n2,A1,2031-03-01\n")
    append("n,code,day\n3,17,\n")
    assert (store["t"][:, 0].tolist(), store["t.code"][:].tolist()) == ([1, 2, 3], [None, "A1", "17"])
    assert np.isnat(store["t.day"][:]).tolist() == [True, False, True]
    with pytest.warns(UserWarning, match="no such column"):
        append("n\n4\n")
    with pytest.raises(ValueError, match=r"start at 4 in 't', and at 3 in 't\.code'"):
        append("n,code,day\n5,B,\n")


def test_csv_text_that_looks_like_something_else(store, tmp_path):
    read_csv(store, tmp_path, "line\nhello\n# heading\nok\n", header=True)
    assert store["t.line"][:].tolist() == ["hello", "# heading", "ok"]
    read_csv(store, tmp_path, "month,zip\n01,00501\n", columns=True)
    assert (store["t/month"][0], store["t/zip"][0]) == (1, "00501")
