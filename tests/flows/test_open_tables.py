"""A table that is open in Excel, which on Windows nobody else can replace."""

import ifsce
from ifsce.storage.backends import outages
from tests.desktops import held_open
from tests.scenes import computed, published


def test_an_open_table_stops_no_run(photos, out, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.001)
    expected = published(ifsce.run(photos, tmp_path / "alone", k=3, workers=0).out)
    ifsce.run(photos, out, k=2, workers=0)
    with held_open(out / "areas.csv"):
        ifsce.run(photos, out, k=3, workers=0, quiet=True)
    assert "areas.csv is open in another program" in capsys.readouterr().err
    found = published(out)
    found["areas.csv"] = found.pop("areas.new.csv")
    assert found == expected

    ifsce.run(photos, out, k=3, workers=0)
    assert (published(out), any(computed(out).values())) == (expected, False)
