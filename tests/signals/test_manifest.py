import pytest

from crackecho.runtime.errors import InputError
from crackecho.signals.manifest import read_manifest
from crackecho.signals.readers import Reading
from tests.signals.containers import write_xlsx


@pytest.fixture
def load_manifest(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "m.csv")

    return write_and_read


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("file,thickness_mm,material\nday 1/a.csv,4.5,steel\n", 2),
        ("\ufeffFile; Thickness-MM ;MATERIAL\r\nday 1\\a.csv;4,5;steel\r\n;;\r\n", 2),
        ("Beams, May\n\nmaterial\tfile\tThickness (mm)\n\t\t\nsteel\tday 1/a.csv\t4.50", 5),
        ('file,thickness_mm,material,notes\n"day 1/a.csv","4,5", steel ,"one,\ntwo"\n', 2),
        ("sep=|\nfile|thicknessMm|material|\n# spare\nday 1/a.csv|45e-1|steel|\n", 4),
    ],
)
def test_separators_titles_and_quoting_are_accepted(load_manifest, tmp_path, text, row):
    (entry,) = load_manifest(text)
    assert (entry.file, entry.row) == (tmp_path / "day 1/a.csv", row)
    assert entry.name in text
    assert (entry.get_number("thickness_mm"), entry.get_text("material")) == (4.5, "steel")
    assert (entry.get_number("width_mm"), entry.get_text("label")) == (None, None)


@pytest.mark.parametrize(
    ("heading", "expected"),
    {
        **dict.fromkeys(
            ["thickness", "thickness_m", "thikness_mm", "Beam Thickness (in)"], "thickness_mm"
        ),
        **dict.fromkeys(["E_GPa", "youngs_modulus", "Young's modulus (GPa)"], "youngs_gpa"),
        **{
            "freq_hz": "frequency_khz",
            "sample_rate": "sample_rate_hz",
            "poissons_ratio": "poisson",
        },
        **{"depth_mm": "depth_percent", "lenght_mm": "length_mm", "density": "density_kg_m3"},
        **{
            "Wall thickness (mm)": "wall_mm",
            "OD": "diameter_mm",
            "lable": "label",
            "chanel": "channel",
            "group_id": "group",
            "n_cycles": "cycles",
        },
        **{"Scope channel": "channel", "Baseline file": "baseline", "t_mm": "thickness_mm"},
        **{"Sensor distance (mm)": "sensor_mm", "Excitation frequency (kHz)": "frequency_khz"},
        **{"Sampling frequency (kHz)": "sample_rate_hz", "barLength_mm": "length_mm"},
    }.items(),
)
def test_near_match_heading_is_refused(load_manifest, heading, expected):
    with pytest.raises(InputError, match=f"m.csv: .*name it {expected}"):
        load_manifest(f"file,{heading}\na.csv,4\n")


def test_near_match_is_allowed_where_known_column_is_filled(load_manifest):
    text = "file,depth_percent,depth_mm\na.csv,25 %,1\n"
    assert load_manifest(text)[0].get_number("depth_percent") == 25
    with pytest.raises(InputError, match="name it depth_percent"):
        load_manifest(text + "b.csv,,2\n")


def test_unrelated_columns_are_kept(load_manifest):
    headings = (
        "notes,date,time,operator,id,beam,name,temperature_c,quality,sensor_id,note_thickness"
        ",record_length,photo_file,family,true_depth_percent,true_location_mm,source_file"
    )
    (row,) = load_manifest(f"file,{headings}\na.csv,dry,,,,,,,21.5\n")
    assert (row.get_text("notes"), row.get_number("temperature_c")) == ("dry", 21.5)


@pytest.mark.parametrize("cell", ["4 mm", "nan", "1e999", "1,000", "1_0", "1.2.3"])
def test_invalid_number_error_names_row_and_column(load_manifest, cell):
    (row,) = load_manifest(f"file;length_mm\n\na.csv;{cell}\n")
    with pytest.raises(InputError, match=r"m\.csv: row 3, column length_mm"):
        row.get_number("length_mm")


def test_decimal_mark_is_inferred_from_other_cells(load_manifest):
    (row,) = load_manifest("file;poisson;thickness_mm;density_kg_m3\na.csv;0,33;3,175;2.700\n")
    assert row.get_number("thickness_mm") == 3.175
    with pytest.raises(InputError, match="may be 2700"):
        row.get_number("density_kg_m3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column named `file`"),
        ("path,label\na.csv,x\n", "no column named `file`"),
        ("file,label\n", "no recordings"),
        ("file,label\n,x\n", "row 2, column file is empty"),
        ("file,poisson\na.csv,0,33\n", "row 2 has more cells"),
        ("file,label,Label\na.csv,x,y\n", "two columns named label"),
        ('file,notes\na.csv,"open\nb.csv,x\n', "quote"),
        ("f\0i\0l\0e\0", "not text"),
    ],
)
def test_a_bad_manifest_is_refused(load_manifest, text, cause):
    with pytest.raises(InputError, match=f"m.csv: .*{cause}"):
        load_manifest(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("label", ["beschädigt", "fissuré", "20 °C", "µ", "dañado", "Ø12 – ±5 €"])
def test_short_manifest_is_decoded(load_manifest, encoding, label):
    (row,) = load_manifest(f"file,label\r\na.csv,{label}\r\n", encoding)
    assert row.get_text("label") == label


def test_encoding_is_detected_from_the_whole_manifest(load_manifest):
    text = "file,label\n" + f"{'a' * 1000}.csv,x\n" * 300 + "b.csv,fissuré\n"
    assert load_manifest(text, "cp1252")[-1].get_text("label") == "fissuré"


def test_accents_are_normalized_in_labels_but_not_in_paths(load_manifest):
    (row,) = load_manifest("file,baseline,label\na.csv,e\u0301.csv,fissure\u0301\n")
    assert (row.get_text("label"), row.get_path("baseline").name) == ("fissuré", "e\u0301.csv")


def test_xlsx_manifest(tmp_path):
    rows = [["Beams"], [], ["File", "channel", "Thickness (mm)", "depth_percent"]]
    rows += [["é.csv", 2, 3.175, 25], ["b.csv", "", "4,5e0", 0.25]]
    write_xlsx(tmp_path / "m.xlsx", {"Notes": [["dry"]], "Runs": [*rows[:4], rows[4][:1]]})
    first, second = read_manifest(tmp_path / "m.xlsx")
    assert (first.file, first.row, first.get_text("channel")) == (tmp_path / "é.csv", 4, "2")
    assert (first.get_number("thickness_mm"), second.get_number("thickness_mm")) == (3.175, None)
    write_xlsx(tmp_path / "m.xlsx", {"Runs": rows})
    first, second = read_manifest(tmp_path / "m.xlsx")
    assert (first.get_number("depth_percent"), second.get_number("thickness_mm")) == (25, 4.5)
    with pytest.raises(InputError, match=r"row 5, column depth_percent: .*displayed as 25%"):
        second.get_number("depth_percent")
    write_xlsx(tmp_path / "m.xlsx", {"May": rows, "June": rows})
    with pytest.raises(InputError, match="sheets May, June"):
        read_manifest(tmp_path / "m.xlsx")
    (tmp_path / "m.xlsx").write_text("file\na.csv\n")
    with pytest.raises(InputError, match="not in spreadsheet format"):
        read_manifest(tmp_path / "m.xlsx")


@pytest.mark.parametrize("directory", ["reference/lab", "reference/disturbed", "measured/rod"])
def test_manifest_with_truth_columns_lists_every_recording(shared, directory):
    path = shared / directory / "cases.csv"
    rows = read_manifest(path)
    assert len(rows) == len(path.read_text().splitlines()) - 1
    assert all(row.file.is_file() and row.get_number("sensor_mm") is not None for row in rows)


def test_row_options_override_defaults(load_manifest, tmp_path):
    (tmp_path / "untimed.csv").write_text("a,b\n0.5,7.5\n0.1,8.5\n0.3,1.5\n")
    (tmp_path / "timed.csv").write_text("t,y\n0,1\n0.5,3\n1,2\n")
    untimed, timed, absent = load_manifest(
        "file,channel,sample_rate_hz,time_unit\nuntimed.csv,B,1e6\ntimed.csv,,,us\nabsent.csv\n"
    )
    first, second = (
        row.get_read_options(Reading(channel="y")).read_signal(row.file) for row in (untimed, timed)
    )
    assert (first.dt, first.values[0], second.dt) == (1e-6, 7.5, 5e-7)
    assert absent.get_read_options(Reading("2", 5e6)) == Reading("2", 5e6)
