import pytest


def events(column, *labels):
    return f"user_id,timestamp,lat,lon,{column}\n" + "".join(
        f"u{at},2023-01-13,45,11,{label}\n" for at, label in enumerate(labels)
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (
            "nationality",
            {"NL": "NL", "nl": "NL", "DEU": "DE", "NA": "NA", "NO": "NO", "UK": "GB", "": None, "Other": "Other"},
        ),
        ("nationality", {"528": "NL", "276": "DE", "840": "US", "36": "AU"}),
        (
            "mcc",
            {"204": "NL", "310": "US", "316": "US", "234": "GB", "235": "GB", "649": "NA", "901": None, "999": None},
        ),
        ("mcc", {"204.0": "NL", "276": "AL", "505": "AU"}),
        (
            "imsi",
            {
                "204081234567890": "NL",
                "45005": "KR",
                "26201xxxxxxxxxx": "DE",
                "901281234567890": None,
                "9f86d081884c7d65": None,
            },
        ),
        ("origin", {"204": "NL", "311": "US", "DE": "DE"}),
        ("origin", {"204081234567890": "NL"}),
        ("profile", {"24": "24", "48": "48", "222": "222", "can": "can", "vrcard-24": "vrcard-24", "NA": "NA"}),
    ],
)
def test_groups(read, column, expected):
    assert read(events(column, *expected), columns={"group": column}).rows("group") == list(expected.values())


def test_labels_stay_labels_in_a_file_too_small_to_tell(read):
    settled = read(events("tariff", "222", "1", "2"), columns={"group": "tariff"}).validation.input
    assert read(events("tariff", "222"), **settled.model_dump()).rows("group") == ["222"]


def test_the_quarantine_has_the_same_groups(read):
    text = "imsi,timestamp,cell_id\n204081234567890,never,A\n262011234567890,2023-01-13,A\n"
    assert read(text).rows("group", "reason", table="rejected") == [("NL", "bad_time"), ("DE", "unknown_cell")]


@pytest.mark.parametrize(
    ("column", "labels", "expected", "is_doubtful"),
    [
        ("nationality", ["276", "250"], ["AL", "RU"], True),
        ("nationality", ["276", "380"], ["DE", "IT"], False),
        ("nationality", ["276", "208", "206"], ["AL", "FR", "BE"], False),
        ("country_iso", ["276", "250"], ["DE", "FR"], False),
        ("home_mcc", ["276", "250"], ["AL", "RU"], False),
        ("origin", [*["276"] * 9, "380"], [*["DE"] * 9, "IT"], False),
    ],
)
def test_numbers_that_are_in_both_lists_of_codes(read, caplog, column, labels, expected, is_doubtful):
    assert read(events(column, *labels), columns={"group": column}).rows("group") == expected
    assert ("Set input.group_codes to mcc or iso" in caplog.text) == is_doubtful
