//! `budget.xlsx` is from XlsxWriter. LibreOffice saved it again as XLS and ODS.

use super::{docx::zip, *};
use crate::documents::{limits, read_piped};

pub const BUDGETS: [(&str, &[u8]); 3] = [
    ("a.xlsx", include_bytes!("budget.xlsx")),
    ("a.xls", include_bytes!("budget.xls")),
    ("a.ods", include_bytes!("budget.ods")),
];

/// A workbook of one sheet, whose style 1 is the date format that follows the reader's country.
fn xlsx(settings: &str, rows: &str, after_rows: &str) -> Vec<u8> {
    const SCHEMAS: &str = "http://schemas.openxmlformats.org";
    const MAIN_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml";
    let kinds = format!("{SCHEMAS}/officeDocument/2006/relationships");
    let link =
        |kind: &str, target: &str| format!("<Relationship Id='{kind}' Type='{kinds}/{kind}' Target='{target}'/>");
    let parts = [
        ("[Content_Types].xml", "Types", format!("<Override PartName='/xl/workbook.xml' ContentType='{MAIN_TYPE}'/>")),
        ("_rels/.rels", "Relationships", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", "Relationships", link("worksheet", "a.xml") + &link("styles", "styles.xml")),
        (
            "xl/workbook.xml",
            "workbook",
            format!("{settings}<sheets><sheet name='A' sheetId='1' r:id='worksheet'/></sheets>"),
        ),
        (
            "xl/styles.xml",
            "styleSheet",
            "<cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs><dxfs><dxf><font><strike/></font></dxf></dxfs>"
                .into(),
        ),
        ("xl/a.xml", "worksheet", format!("<sheetData>{rows}</sheetData>{after_rows}")),
    ];
    let spaces = format!("xmlns='{SCHEMAS}/spreadsheetml/2006/main' xmlns:r='{kinds}'");
    zip(&parts.map(|(name, root, content)| (name.into(), format!("<{root} {spaces}>{content}</{root}>"))))
}

fn ods(rows: &str) -> Vec<u8> {
    let content = format!("<content><body><spreadsheet><table name='A'>{rows}</table></spreadsheet></body></content>");
    zip(&[("content.xml".into(), content)])
}

fn ods_row(cells: &[&str], times: usize) -> String {
    let cells: String = cells.iter().map(|cell| format!("<table-cell><p>{cell}</p></table-cell>")).collect();
    format!("<table-row number-rows-repeated='{times}'>{cells}</table-row>")
}

#[test]
fn each_kind_of_workbook_gives_its_cells_as_they_are_shown() {
    let rent = "A1–D1: Rent schedule\n\
        A3: Site | B3: From | C3: Rent | D3: Rise | E3 (hidden): Margin\n\
        A4: North | B4: 1 Jan 2026 | C4: $4,200.00 [Comment: Under review] | D4: 3.5% | E4 (hidden): 0.3\n\
        A5: North | B5: 2027-01-01 | C5: -£1,180.50 | D5: ~~9000~~\n\
        A6 (hidden): Old | C6 (hidden): 00042\n\
        A7: Net of rebate | C7: 3,019.50 | D7: 08:30\n";
    for (name, bytes) in BUDGETS {
        let sheets = try_read_all(name, bytes).unwrap();
        assert_eq!(names(&sheets), [format!("{name}, sheet Rent"), format!("{name}, sheet Notes (hidden)")]);
        assert_eq!((text(&sheets[0]).as_str(), sheets[0].passages[0].place), (rent, (1, 7)), "{name}");
        if name == "a.xls" {
            assert!(sheets[0].omissions.concat().starts_with("where only part of a cell"));
        } else {
            assert_eq!(text(&sheets[1]), "B2: Notice of ~~30~~ 90 days, 10^6\n", "{name}");
            assert_eq!(sheets[0].omissions, [""; 0], "{name}");
        }
        assert_eq!(read_piped(bytes.into()).unwrap()[0].name, "standard input, sheet Rent");
    }
}

#[test]
fn a_cell_is_struck_out_by_its_columns_style() {
    let styles = "<automatic-styles><style name='gone'><text-properties text-line-through-style='solid'/></style></automatic-styles>";
    let table = format!("<table-column/><table-column default-cell-style-name='gone'/>{}", ods_row(&["Fee", "90"], 1));
    let content = format!("<content>{styles}<body><spreadsheet><table>{table}</table></spreadsheet></body></content>");
    assert_eq!(text(&document("a.ods", zip(&[("content.xml".into(), content)]))), "A1: Fee | B1: ~~90~~\n");
}

#[test]
fn a_conditional_format_that_strikes_out_is_owned_up_to() {
    let (row, rule) = ("<row r='1'><c r='A1'><v>9</v></c></row>", "<conditionalFormatting sqref='A1'/>");
    assert_eq!(document("a.xlsx", xlsx("", row, "")).omissions, [""; 0]);
    let note = "cells that a conditional format strikes out are not marked";
    assert_eq!(document("a.xlsx", xlsx("", row, rule)).omissions, [note]);
}

#[test]
fn each_passage_has_the_header_of_its_own_table() {
    let rows = [
        ods_row(&["Budget"], 1),
        ods_row(&["Item", "2026", "2027"], 1),
        ods_row(&["Rent", "4,200", "4,300"], 100),
        ods_row(&[], 2),
        ods_row(&["Role", "Staff"], 1),
        ods_row(&["Nurse", "3"], 100),
    ];
    let sheet = document("a.ods", ods(&rows.concat()));
    assert_eq!(heading_over(&sheet, "A70: Rent"), "A2: Item | B2: 2026 | C2: 2027");
    assert_eq!(heading_over(&sheet, "A205: Nurse"), "A105: Role | B105: Staff");
}

#[test]
fn a_formula_that_was_never_calculated_is_not_taken_for_a_blank_or_a_zero() {
    let cells = "<row r='1'><c r='A1'><f>B2*2</f></c><c r='B1'><f>B2*3</f><v>0</v></c><c r='C1' t='str'><f>T(1)</f><v></v></c></row>";
    assert_eq!(text(&document("a.xlsx", xlsx("", cells, ""))), "A1: =B2*2 (no saved value) | B1: 0\n");
    let sheet = document("a.xlsx", xlsx("<calcPr fullCalcOnLoad='1'/>", cells, ""));
    assert_eq!(text(&sheet), "A1: =B2*2 (no saved value) | B1: =B2*3 (no saved value)\n");
    assert!(sheet.omissions[0].starts_with("no value was saved for 2 formulas"));
    let sheet = document("a.ods", ods("<table-row><table-cell formula='of:=1+1'/></table-row>"));
    assert_eq!(text(&sheet), "A1: =1+1 (no saved value)\n");
}

#[test]
fn dates_follow_the_workbooks_calendar_and_long_numbers_keep_their_digits() {
    let cells = "<row r='1'><c r='A1' s='1'><v>46085</v></c><c r='B1'><v>123456789012345</v></c></row>";
    for (settings, date) in [("", "2026-03-04"), ("<workbookPr date1904='1'/>", "2030-03-05")] {
        assert_eq!(text(&document("a.xlsx", xlsx(settings, cells, ""))), format!("A1: {date} | B1: 123456789012345\n"));
    }
}

#[test]
fn the_space_between_cells_costs_nothing() {
    let cells = "<row r='1'><c r='A1'><v>1</v></c></row><row r='1048576'><c r='XFD1048576'><v>2</v></c></row>";
    let merged = "<mergeCells><mergeCell ref='A1:XFC1048575'/></mergeCells>";
    assert_eq!(text(&document("a.xlsx", xlsx("", cells, merged))), "A1–XFC1: 1\nXFD1048576: 2\n");
    let blank = "<table-row number-rows-repeated='1048575'><table-cell number-columns-repeated='16384'/></table-row>";
    assert_eq!(text(&document("a.ods", ods(&(blank.to_owned() + &ods_row(&["2"], 1))))), "A1048576: 2\n");
}

#[test]
fn a_workbook_past_a_limit_or_not_whole_is_refused() {
    let cell = format!("<table-cell number-columns-repeated='16384'><p>{}</p></table-cell>", "x".repeat(1000));
    assert_refused("a.ods", ods(&format!("<table-row number-rows-repeated='999999999'>{cell}</table-row>")), "20 MB");
    assert_refused("a.ods", ods(&format!("<table-row>{cell}{cell}</table-row>")), "16384 columns");
    assert_refused("a.ods", ods(&"</table><table>".repeat(limits::SHEETS)), "1001 sheets");
    assert_refused("a.xlsx", xlsx("", &" ".repeat(limits::OFFICE_UNPACKED_BYTES as usize), ""), "limit of 100 MB");
    assert_refused("a.xlsx", xlsx("", "<row r='1'><c r='A1'><v>1</v></c></row><row r='2'><c", ""), "corrupt");
    assert_refused("a.xlsx", xlsx("", "", ""), "no text");
    for (name, bytes) in BUDGETS {
        assert_refused(name, &bytes[..bytes.len() / 2], "corrupt");
    }
}

#[test]
fn an_export_that_is_only_named_xls_is_read_as_what_it_is() {
    assert_eq!(text(&document("a.xls", "<table><tr><td>Fee<td><td>640</table>")), "| Fee |  | 640 |\n");
    assert_eq!(document("a.xls", "Item\tCost\nFee\t640").separator, Some('\t'));
}
