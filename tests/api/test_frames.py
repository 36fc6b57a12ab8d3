"""Frames of any library go in, and what comes out merges with them."""

import subprocess
import sys
from decimal import Decimal

import duckdb
import geopandas
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely

import mobility_core as mc
from tests.toys import events, north, walkers

LONG = 2**53 + 1  # no float holds it
ARROW_FRAMES = {
    "pyarrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "stream that is read once": lambda frame: pa.Table.from_pandas(frame).to_reader(max_chunksize=7),
    "polars": pl.from_pandas,
    "polars with categories": lambda frame: pl.from_pandas(frame).cast({pl.String: pl.Categorical}),
    "duckdb": duckdb.from_df,
}


def three_users(ids):
    """At 0 km, at 10 km, and far from every location."""
    return events(("a", 0, 0), ("b", 0, 10), ("c", 0, 900)).assign(user_id=ids)


def at_cells(frame):
    """The events with cell ids in place of their positions, and the cell table."""
    frame = frame.assign(cell_id="00" + frame["lat"].rank(method="dense").astype(int).astype(str))
    return frame.drop(columns=["lat", "lon"]), frame[["cell_id", "lat", "lon"]].drop_duplicates(ignore_index=True)


@pytest.mark.parametrize("kind", ARROW_FRAMES)
def test_a_frame_that_speaks_arrow_is_scored_as_one_of_pandas(gmm, kind):
    frame, cells = at_cells(walkers(20))
    scored = mc.score(gmm, ARROW_FRAMES[kind](frame), ARROW_FRAMES[kind](cells))
    assert scored["status"].eq("ok").all()
    pd.testing.assert_frame_equal(scored.astype({"user_id": "str"}), mc.score(gmm, frame, cells))


def test_every_function_takes_frames_that_speak_arrow(data, gmm):
    frame, cells = at_cells(walkers(300))
    halves = [pl.from_pandas(frame[:1000]), pa.Table.from_pandas(frame[1000:])]
    prepared = mc.prepare(halves, duckdb.from_df(cells), window=2, translation={"horizon": 2})
    columns = ["user", "time", "location", "group"]
    pd.testing.assert_frame_equal(prepared.dataset.sequences()[columns], data.dataset.sequences()[columns])
    pd.testing.assert_frame_equal(mc.forecast(gmm, halves, pl.from_pandas(cells)), mc.forecast(gmm, frame, cells))
    translated = mc.translate(mc.train("stay", prepared), halves, to_group="DE", with_source=True)
    assert translated.attrs["users"] == {"ok": 300}
    assert translated[["location", "window_step", "source_location"]].dtypes.eq("Int64").all()


@pytest.mark.parametrize("given", [pl.DataFrame({"a": [1]}).lazy(), pl.Series([1]), {"user_id": [1]}, 7])
def test_what_is_no_table_is_refused_by_its_name(gmm, given):
    with pytest.raises(mc.SettingsError, match=f"{type(given).__name__} cannot be read as a table"):
        mc.score(gmm, given)


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([7, LONG, -3], dtype="int64"),
        pd.Series([7, 8, 9], dtype="int16"),
        pd.Series([7, LONG, 9], dtype="Int64"),
        pd.Series([7, 2**64 - 1, 9], dtype="uint64"),
        pd.Series([7, LONG, 9], dtype="int64[pyarrow]"),
        pd.Series([7, 2**70, 9], dtype=object),
        pd.Series([7.0, 393331234567.0, 9.0]),
        pd.Series([Decimal("7.00"), Decimal("8.00"), Decimal("9.00")]),
        pd.Series(["007", "7", " 8.0"], dtype="str"),
        pd.Series(["007", "7", "x"], dtype=object),
        pd.Series(["007", 7, "x"], dtype=object),
        pd.Series(["b", "a", "c"], dtype=pd.CategoricalDtype(["c", "b", "a", "absent"])),
        pd.Series([7, 8, 9], dtype="category"),
        pd.Series([b"007", b"\xff\x00", b"7"]),
    ],
    ids=lambda ids: f"{ids.dtype} {ids[1]!r}",
)
def test_ids_come_back_as_they_came_so_that_a_merge_works(gmm, ids):
    frame = three_users(ids)
    scored = mc.score(gmm, frame, top=1)
    assert scored["user_id"].dtype == ids.dtype
    merged = frame[["user_id"]].merge(scored, validate="one_to_one")
    assert merged["status"].tolist() == ["ok", "ok", "outside_area"]
    assert merged["lat"][:2].tolist() == pytest.approx([north(10), north(20)])


@pytest.mark.parametrize("dtype", ["Int64", "float64"])
def test_a_row_with_no_id_leaves_the_type_as_it_is(gmm, dtype):
    scored = mc.score(gmm, three_users(pd.Series([7, None, 9], dtype=dtype)), top=1)
    pd.testing.assert_series_equal(scored["user_id"], pd.Series([7, 9], dtype=dtype, name="user_id"))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.String, pl.Categorical, pl.Binary])
def test_the_answers_join_a_frame_of_polars(gmm, dtype):
    frame = pl.from_pandas(three_users(["7", str(LONG), "9"])).cast({"user_id": dtype})
    joined = frame.join(pl.from_pandas(mc.score(gmm, frame, top=1)), on="user_id", maintain_order="left")
    assert joined["rank"].to_list() == [1, 1, None]


def test_ids_are_found_in_the_index_under_a_mapped_name_and_in_a_parquet_file(gmm, tmp_path):
    frame = three_users([7, LONG, 9])
    frame.to_parquet(tmp_path / "events.parquet")
    frame.to_csv(tmp_path / "events.csv")
    assert mc.score(gmm, frame.set_index("user_id"), top=1)["user_id"].tolist() == [7, 9, LONG]
    renamed = frame.rename(columns={"user_id": "sim"})
    assert mc.score(gmm, renamed, top=1, input={"columns": {"user": "sim"}})["user_id"].tolist() == [7, 9, LONG]
    assert mc.score(gmm, tmp_path / "events.parquet", top=1)["user_id"].tolist() == [7, 9, LONG]
    assert mc.score(gmm, tmp_path / "events.csv", top=1)["user_id"].tolist() == ["7", "9", str(LONG)]


def test_frames_with_ids_of_different_types_round_none(gmm):
    scored = mc.score(gmm, [three_users([1, 2, LONG]), three_users([1.0, 4.0, 5.0])], top=1)
    assert scored["user_id"].tolist() == [1, 2, 4, 5, LONG]


def test_an_id_of_several_columns_is_text(gmm):
    frame = three_users([7, 8, 9]).assign(network=1)
    scored = mc.score(gmm, frame, top=1, input={"columns": {"user": ["network", "user_id"]}})
    assert scored["user_id"].tolist() == ["1-7", "1-8", "1-9"]


def test_whole_numbers_are_integers_also_beside_a_user_with_no_answer(gmm):
    scored = mc.score(gmm, three_users([7, 8, 9]), top=2)
    assert scored[["rank", "location"]].dtypes.eq("Int64").all()
    assert scored["rank"].tolist() == [1, 2, 1, 2, pd.NA]


def test_events_in_a_geodataframe_need_no_setting_for_its_system(gmm):
    frame = walkers(20)
    points = geopandas.points_from_xy(frame["lon"], frame["lat"], crs=4326).to_crs(32632)
    projected = geopandas.GeoDataFrame(frame.drop(columns=["lat", "lon"]), geometry=points)
    pd.testing.assert_frame_equal(mc.score(gmm, projected), mc.score(gmm, frame))


@pytest.fixture(scope="module")
def zones():
    """The ring's first two places, and its other three."""
    shapes = [shapely.box(9.9, north(-5), 10.1, north(15)), shapely.box(9.9, north(15), 10.1, north(45))]
    return geopandas.GeoDataFrame({"name": ["South", "North"], "code": [1, 2]}, geometry=shapes, crs=4326, index=[8, 3])


@pytest.mark.parametrize("crs", [4326, 32632, 3035, "+proj=laea +lat_0=45 +lon_0=10", None])
def test_zones_in_a_geodataframe_count_as_those_of_a_file(gmm, zones, tmp_path, crs):
    zones.to_file(tmp_path / "zones.geojson")
    given = zones.to_crs(crs) if crs else zones.set_crs(None, allow_override=True)
    forecast = mc.forecast(gmm, walkers(300, steps=4), zones=given)
    assert forecast["zone"].tolist() == ["South", "North"]
    from_file = mc.forecast(gmm, walkers(300, steps=4), zones=tmp_path / "zones.geojson")
    assert forecast["devices"].tolist() == from_file["devices"].tolist()


def test_zones_may_be_labelled_by_their_index_or_a_chosen_column(gmm, zones):
    frame = walkers(300, steps=4)
    indexed = zones.set_index("name").rename_geometry("shape")
    assert mc.forecast(gmm, frame, zones=indexed)["zone"].tolist() == ["South", "North"]
    assert mc.forecast(gmm, frame, zones=zones, zone_name="code")["zone"].tolist() == ["1", "2"]


def test_zones_that_cannot_be_used_are_refused(gmm, zones):
    with pytest.raises(mc.SettingsError, match="has no geometry"):
        mc.forecast(gmm, walkers(3), zones=pd.DataFrame({"name": ["South"]}))
    with pytest.raises(mc.SettingsError, match="cannot be a GeoSeries"):
        mc.forecast(gmm, walkers(3), zones=zones.geometry)
    with pytest.raises(mc.DataError, match="Feature 1 of the GeoDataFrame is not a polygon"):
        mc.forecast(gmm, walkers(3), zones=zones.set_geometry(zones.representative_point()))


def test_a_forecast_can_come_with_its_flows(gmm, zones):
    frame = walkers(300, steps=4)
    devices, flows = mc.forecast(gmm, frame, flows=True)
    pd.testing.assert_frame_equal(devices, mc.forecast(gmm, frame))
    km_north = (flows[["origin_lat", "destination_lat"]] - north(0)) / (north(1) - north(0))
    assert sorted(km_north.round().to_numpy().tolist()) == [[0, 10], [10, 20], [20, 30], [30, 40], [40, 0]]
    assert flows[["origin", "destination"]].dtypes.eq(devices["location"].dtype).all()
    assert set(mc.forecast(gmm, frame, zones=zones, flows=True).flows["origin"]) == {"South", "North"}


def test_the_library_imports_no_other_library_of_frames():
    script = "import sys, mobility_core.api; assert not {'geopandas', 'polars', 'mlflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
