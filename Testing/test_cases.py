import openpyxl
import pytest

from shoulderkit.cases import read_cases, training_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.tables import parse_number, read_table, write_table


def read(tmp_path, text):
    (tmp_path / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cases(tmp_path / "cases.csv")


@pytest.mark.parametrize(
    "text",
    [
        "case,scan,side\n007,ct/a b.nii,left\nZoë,b.nii,\n",
        "\ufeffCase;Scan;SIDE\r\n007;ct\\a b.nii;L\r\nZoë;b.nii;both",
        "Shoulder study, 2026\n\ncase\tscan\tside\n\n007\tct/a b.nii\tLeft \n\t\t\nZoë\tb.nii\n",
        'sep=;\n"side"; "case"; "scan";\n"left"; "007"; "ct/a b.nii";\n; Zoë ; b.nii;\n',
        'case,scan,"side\n"\n007,"""ct/a b.nii""",Lt\nZoë,b.nii,NA\n\x1a',
        "case,scan,side\n007,ct/a b.nii,l\n\ufeffcase,scan,side\nZoë,b.nii,bilateral\n",
        "case,scan,side\r007,ct/a b.nii,left\rcase,scan,side\rZoë,b.nii,\r",
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    found = [(case.name, case.path("scan"), case.side) for case in read(tmp_path, text)]
    assert found == [("007", tmp_path / "ct" / "a b.nii", "left"), ("Zoë", tmp_path / "b.nii", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,file\na,b\n", "no header with the columns case, scan"),
        ("case,scan\n", "no cases"),
        ("case,scan\na,x\n\na,y\n", "Line 4 .* repeats the case a"),
        ("case,scan\na,\n", "Line 2 .* no scan"),
        ("case,scan\na,x,y\n", "Line 2 .* more cells"),
        ("case,scan,Scan\na,x,y\n", "two columns called scan"),
        ('case,scan\na,"x\nb,y\n', "Line 2 .* never closed"),
        ("case,scan\nZoë,x\n".encode("utf-16")[:-1], "truncated"),
        ("case,scan\na,x\n".encode("utf-16-le"), "neither text nor a workbook"),
        ("case,scan\nZoë,x\n".encode() + "Zoé,y\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, text, cause):
    with pytest.raises(RefusedInput, match=cause):
        read(tmp_path, text)


def test_only_the_training_split_trains_and_no_patient_is_on_both_sides(tmp_path):
    table = "case,scan,patient,split\na,x,1,Train\nb,x,2,\nc,x,{},test\n"
    assert [case.name for case in training_cases(read(tmp_path, table.format(3)))] == ["a", "b"]
    with pytest.raises(RefusedInput, match="patient of case a"):
        training_cases(read(tmp_path, table.format(1)))
    with pytest.raises(RefusedInput, match="split of case a"):
        training_cases(read(tmp_path, "case,scan,split\na,x,trian\n"))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, name) for encoding in ("cp1252", "utf-16", "utf-8") for name in ("Müller", "É", "Østergaard")),
        *(("cp1252", name) for name in ("Hélène D’Été", "Conceição", "Größe 3°", "Jyrki Määttä", "créée", "N° 7 – b")),
        *(("cp1252", name) for name in ("Þórður á Á", "Pääkkönen", "été")),
        *(("utf-8", name) for name in ("α1", "≥2", "Иванов", "a\u2028b")),
    ],
)
def test_short_names_survive_excels_encodings(tmp_path, encoding, name):
    assert [case.name for case in read(tmp_path, f"case;scan\r\n{name};a.nii\r\n".encode(encoding))] == [name]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1250", "Wałęsa"),
        ("cp1250", "Šťastný"),
        ("cp1251", "Иванов"),
        ("cp1251", "Ким 2"),
        ("koi8_r", "Чернов"),
        ("cp1253", "Νίκος"),
        ("cp1255", "כהן"),
        ("cp874", "สมชาย"),
        ("shift_jis", "山田"),
        ("cp1256", "محمد"),
        ("gbk", "张伟"),
        ("big5", "陳大文"),
        ("euc_kr", "김민준"),
    ],
)
def test_a_code_page_that_reads_as_garbage_is_refused(tmp_path, encoding, name):
    with pytest.raises(RefusedInput, match="CSV UTF-8"):
        read(tmp_path, f"case;scan\r\na;a.nii\r\n{name};b.nii\r\n".encode(encoding))


def test_no_sheet_is_passed_over_or_read_unseen(tmp_path):
    book = openpyxl.Workbook()
    for name in ("old", "Leeds", "York"):
        sheet = book.create_sheet(name)
        sheet.append(["case", "scan"])
        sheet.append([name, "a.nii"])
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "renamed.csv")
    with pytest.raises(RefusedInput, match="'Leeds' and 'York' have the same columns"):
        read_cases(tmp_path / "renamed.csv")
    book["York"].delete_rows(2)
    book.save(tmp_path / "renamed.csv")
    assert [case.name for case in read_cases(tmp_path / "renamed.csv")] == ["Leeds"]
    (tmp_path / "exported.xls").write_text("case\tscan\na\ta.nii\n")
    assert [case.name for case in read_cases(tmp_path / "exported.xls")] == ["a"]


def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in ([], ["Cohort"], ["Case", "Scan", "Age"], [7, "a.nii", 61.5], ["Müller", "b.nii"]):
        sheet.append(row)
    book.save(tmp_path / "cases.xlsx")
    assert read_table(tmp_path / "cases.xlsx", ["case"]) == [
        (4, {"case": "7", "scan": "a.nii", "age": "61.5"}),
        (5, {"case": "Müller", "scan": "b.nii"}),
    ]
    (tmp_path / "cases.xlsx").write_bytes(b"PK\3\4")
    with pytest.raises(RefusedInput, match="workbook is damaged"):
        read_cases(tmp_path / "cases.xlsx")


def test_text_that_looks_like_a_formula_is_guarded_and_read_back(tmp_path):
    names = ["=1+1", "-x", "@a", "'=b", "'t Hooft", "O'Neil"]
    write_table(tmp_path / "t.csv", ["case", "angle"], [(name, -1.5) for name in names])
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()[1] == "'=1+1,-1.5"
    assert [row["case"] for _, row in read_table(tmp_path / "t.csv", ["case"])] == names


def test_numbers_take_a_decimal_comma_unless_it_may_mark_thousands():
    texts = ["61,5", "61.5", " −6,15E1", "0,125", "1.250"]
    assert [parse_number(text, "It") for text in texts] == [61.5, 61.5, -61.5, 0.125, 1.25]
    for text in ("1,250", "1.250,5", "nan", "inf", "1_0", "6 1", ""):
        with pytest.raises(RefusedInput, match=r"^It "):
            parse_number(text, "It")


def test_age_sex_and_series(tmp_path):
    cases = read(tmp_path, "case;scan;age;sex;series\na;x;61,5;Female;3\nb;x;067Y;M;4.0\nc;x;n/a\nd;x;1961;1;2,5\n")
    assert [(c.age, c.sex, c.series) for c in cases[:3]] == [(61.5, "f", 3), (67, "m", 4), (None, None, None)]
    for column in ("age", "sex", "series"):
        with pytest.raises(RefusedInput, match=f"{column} of case d"):
            getattr(cases[3], column)


@pytest.mark.parametrize("blank", ["NA", "n/a", "#N/A", "nan", "NULL", "-", "–", "?", "Unknown"])
def test_a_blank_is_an_empty_cell_in_every_optional_column(tmp_path, blank):
    columns = "mask,side,series,patient,checked,age,sex"
    (case,) = read(tmp_path, f"case,scan,{columns}\nNA,x{f',{blank}' * 7}")
    assert (case.name, case.patient, case.checked) == ("NA", "NA", False)
    assert {case.path("mask"), case.side, case.series, case.age, case.sex} == {None}


def test_only_a_mask_can_be_checked(tmp_path):
    *cases, wrong = read(tmp_path, "case,scan,mask,checked\na,x,m,Yes\nb,x,m,FALSE\nc,x,,yes\nd,x,m,later")
    assert [case.checked for case in cases] == [True, False, False]
    with pytest.raises(RefusedInput, match="checked of case d"):
        assert wrong.checked
