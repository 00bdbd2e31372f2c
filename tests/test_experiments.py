import runpy

import pandas as pd
import pytest
from support import ROOT

SCRIPTS = sorted(
    path for path in ROOT.glob("experiments/*.py") if path.stem not in ("run_all", "common")
)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_quick_mode_writes_a_figure_and_a_table(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr("sys.argv", [str(script), "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 10_000
    assert pd.read_csv(tmp_path / f"{script.stem}.csv").notna().all(axis=None)
