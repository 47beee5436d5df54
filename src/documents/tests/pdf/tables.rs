use super::*;

const LEDGER: [&str; 4] =
    ["Day|Payee|Debit|Credit", "2 June|Water board|75.10|", "4 June|Refund||310.00", "|Interest||4.25"];

/// What draws each cell that has text, row by row.
fn cells(rows: &[impl AsRef<str>], top: usize) -> Vec<String> {
    let mut cells = Vec::new();
    for (row, texts) in rows.iter().enumerate() {
        let filled = texts.as_ref().split('|').enumerate().filter(|(_, words)| !words.is_empty());
        cells.extend(filled.map(|(column, words)| at(50 + 110 * column, top - 16 * row, words)));
    }
    cells
}

fn written(rows: &[impl AsRef<str>]) -> String {
    rows.iter().map(|row| format!("| {} |\n", row.as_ref().replace('|', " | "))).collect()
}

#[test]
fn cells_keep_their_columns_in_any_order_of_drawing() {
    let mut cells = cells(&LEDGER, 700);
    for seed in 0..40 {
        let document = read_page(&cells.concat());
        assert_eq!((text(&document), document.omissions), (written(&LEDGER), vec![]), "{seed}");
        fastrand::Rng::with_seed(seed).shuffle(&mut cells);
    }
}

#[test]
fn a_header_heads_every_passage_over_page_breaks() {
    let rows = |page: usize, count| (0..count).map(move |row| format!("{row} July|Order {page}-{row}||{row}.50"));
    let first: Vec<_> = LEDGER.map(str::to_owned).into_iter().chain(rows(1, 35)).collect();
    let pages = [first, rows(2, 40).collect(), rows(3, 1).collect()];
    let footer = |page: usize| at(50, 30, "Statement") + &at(380, 30, &format!("Page {page}"));
    let contents: Vec<_> =
        pages.iter().zip(1..).map(|(rows, page)| footer(page) + &cells(rows, 760).concat()).collect();
    let document = document("a.pdf", drawn(&contents));
    let expected =
        pages.iter().zip(1..).map(|(rows, page)| format!("{}[Footer: Statement\tPage {page}]\n", written(rows)));
    assert_eq!(text(&document), expected.collect::<String>());
    assert!(document.passages.iter().all(|passage| passage.heading == written(&LEDGER[..1]).trim_end()));
}

#[test]
fn a_table_that_goes_on_in_other_columns_is_in_doubt() {
    let moved = format!("1 0 0 1 60 0 cm {}", cells(&["5 June|Post|12.00", "6 June|Fuel|48.00"], 700).concat());
    let document = document("a.pdf", drawn(&[cells(&LEDGER, 600).concat(), moved]));
    assert_eq!(document.omissions, ["a table on page 2 may have figures in the wrong columns"]);
}

#[test]
fn a_wrapped_cell_stays_in_its_row() {
    let row = [at(50, 684, "Survey"), at(160, 684, "Roof and"), at(160, 672, "Gutters"), at(270, 684, "450.00")];
    let page = [cells(&["Work|Scope|Fee"], 700), row.to_vec(), cells(&["Report||90.00"], 656)].concat().concat();
    assert_eq!(
        text(&read_page(&page)),
        written(&["Work|Scope|Fee", "Survey|Roof and Gutters|450.00", "Report||90.00"])
    );
}

#[test]
fn a_merged_cell_reaches_each_of_its_rows() {
    let level =
        [(45, 712), (45, 696), (155, 680), (45, 664), (45, 648)].map(|(x, y)| format!("{x} {y} m 375 {y} l S "));
    let upright = [45, 155, 265, 375].map(|x| format!("{x} 712 m {x} 648 l S "));
    let page = cells(&["Site|Use|Area", "Leeds|Office|120", "|Store|340", "|Yard|900"], 700).concat();
    let expected = written(&["Site|Use|Area", "Leeds|Office|120", "Leeds|Store|340", "|Yard|900"]);
    assert_eq!(text(&read_page(&(page + &level.concat() + &upright.concat()))), expected);
}

#[test]
fn cells_as_close_as_words_are_told_apart_by_their_alignment() {
    let row = |(y, [code, cost, note]): (usize, [&str; 3])| at(50, y, code) + &at(70, y, cost) + &at(200, y, note);
    let rows = [(700, ["101", "250", "Paid"]), (688, ["102", "975", "Due"]), (676, ["103", "", "Void"])];
    assert_eq!(text(&read_page(&rows.map(row).concat())), written(&["101|250|Paid", "102|975|Due", "103||Void"]));
}

#[test]
fn clauses_with_hanging_numbers_are_no_table() {
    let clauses =
        ["4.1|The rent is due monthly.", "(a)|in advance; and", "(b)|by transfer.", "4.2|No set-off applies."];
    let expected: String = clauses.iter().map(|clause| clause.replace('|', " ") + "\n").collect();
    assert_eq!(text(&read_page(&cells(&clauses, 700).concat())), expected);
}

#[test]
fn columns_of_prose_are_read_one_after_the_other() {
    let lines: Vec<_> = (0..16).map(|line| format!("and so the words run on through line {line}")).collect();
    let drawn: Vec<_> = (0..16).map(|line| at(50 + line / 8 * 250, 700 - line % 8 * 12, &lines[line])).collect();
    let across: String = (0..8).map(|line| drawn[line].clone() + &drawn[line + 8]).collect();
    for page in [drawn.concat(), across] {
        assert_eq!(text(&read_page(&page)).replace("\n\n", "\n"), lines.join("\n") + "\n");
    }
}

#[test]
fn numbered_clauses_in_two_columns_are_read_in_turn() {
    let words = "words of the clause that run on and on";
    let clause = |number: usize| {
        let (x, y) = (50 + number / 4 * 250, 700 - number % 4 * 24);
        at(x, y, &format!("1.{number}")) + &at(x + 30, y, words) + &at(x + 30, y - 12, words)
    };
    let expected: String = (0..8).map(|number| format!("1.{number} {words}\n{words}\n")).collect();
    assert_eq!(text(&read_page(&(0..8).map(clause).collect::<String>())).replace("\n\n", "\n"), expected);
}

#[test]
fn an_entry_without_a_date_is_a_row_of_its_own() {
    let rows = ["Day|Payee|Debit|Credit", "2 June|Card|75.10|", "|Bakery||", "|Wages||900.00", "3 June|Fee|2.00|"];
    let expected = [rows[0], "2 June|Card Bakery|75.10|", rows[3], rows[4]];
    assert_eq!(text(&read_page(&cells(&rows, 700).concat())), written(&expected));
}

#[test]
fn a_table_under_another_has_its_own_columns() {
    let second = ["Tax|Rate", "VAT|20%", "Duty|5%"];
    let page = [cells(&LEDGER, 700), cells(&second, 622)].concat().concat();
    assert_eq!(text(&read_page(&page)), format!("{}\n{}", written(&LEDGER), written(&second)));
}

#[test]
fn long_cells_that_are_drawn_as_a_column_keep_their_figures() {
    let rows: Vec<_> = (1..6).map(|row| format!("repairs to the roof of unit {row}|{row}40.00")).collect();
    let column = |index: usize| -> String {
        let cells = rows.iter().filter_map(|row| row.split('|').nth(index));
        cells.zip(0..).map(|(words, row)| at(50 + 200 * index, 700 - 12 * row, words)).collect()
    };
    assert_eq!(text(&read_page(&(column(0) + &column(1)))), written(&rows));
}

#[test]
fn figures_as_close_as_words_are_in_doubt() {
    let document = read_page(&typeset("Item Debit Credit\nDesk 120.00 340.00\nLamp 75.50 910.00"));
    assert_eq!(document.omissions, ["a table on page 1 may have figures in the wrong columns"]);
}

#[test]
fn turned_headers_are_in_doubt_and_a_turned_stamp_is_not() {
    let turned = |x: usize, words: &str| format!("BT /F 10 Tf 0 1 -1 0 {x} 715 Tm ({words}) Tj ET ");
    let table = cells(&["Desk|120|340", "Lamp|75|910", "Rug|18|220"], 700).concat();
    let headed = read_page(&[turned(170, "Bought"), turned(280, "Sold"), table.clone()].concat());
    assert_eq!(headed.omissions, ["turned headings on page 1 were read apart from their columns"]);
    assert_eq!(read_page(&[turned(560, "Draft"), turned(575, "Copy 2"), table].concat()).omissions, [""; 0]);
}

#[test]
fn lists_side_by_side_are_in_doubt() {
    let page =
        cells(&["Roof", "Walls", "Drains"], 700).concat() + &cells(&["|Paint", "|Glass", "|Locks"], 700).concat();
    let note = "text side by side on page 1 was read as a table, and may be separate lists";
    assert_eq!(read_page(&page).omissions, [note]);
}

#[test]
fn a_first_row_that_nothing_sets_apart_is_in_doubt_as_the_header_of_a_long_table() {
    let rows = cells(&["Site office|North yard|Weekly"; 40], 700).concat();
    let note = "a table on page 1 may have no header, and was given its first row as one";
    assert_eq!(read_page(&rows).omissions, [note]);
    let bold = cells(&["Room|Place|Cleaned"], 716).concat().replace("/F ", "/B ");
    assert_eq!(read_page(&(bold + &rows)).omissions, [""; 0]);
}
