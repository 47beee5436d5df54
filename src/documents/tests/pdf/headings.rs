use super::*;
use crate::documents::outline;

fn contract() -> Document {
    let clause = |title: &str, seed| format!("{title}. {}Here ends {title}.\n", boilerplate(seed, 7));
    let pages = [
        "Contents\nArticle 1: Goods\nArticle 2: Payment\nArticle 3: Ending\nSchedule A: Prices".to_owned(),
        format!("Article 1: Goods\n{}{}", clause("1.1 Delivery", 1), clause("1.2 Title and Risk", 2)),
        format!("Article 2: Payment\n2.1 Currency. Euros.\n2.2 Interest. None.\n{}", clause("2.3 Set-off", 3)),
        format!(
            "Article 3: Ending\n{}3.2 The Buyer may cancel.\n{}Untitled.",
            clause("3.1 Notice", 4),
            boilerplate(5, 7)
        ),
        format!("Schedule A: Prices\n{}", boilerplate(6, 4)),
    ];
    let footer = |number| at(50, 30, &format!("SUPPLY TERMS, SHEET {number}"));
    document(
        "a.pdf",
        drawn(&pages.iter().zip(7..).map(|(page, number)| footer(number) + &typeset(page)).collect::<Vec<_>>()),
    )
}

#[test]
fn headings_are_a_trail_without_the_contents_page_or_the_footer() {
    let document = contract();
    assert_eq!(document.passages[0].heading, "");
    assert_eq!(heading_over(&document, "1.1 Delivery"), "Article 1: Goods");
    assert_eq!(heading_over(&document, "Here ends 1.2"), "Article 1: Goods > 1.2 Title and Risk");
    assert_eq!(heading_over(&document, "Untitled."), "Article 3: Ending");
    assert_eq!(heading_over(&document, "SHEET 11]"), "Schedule A: Prices");
}

#[test]
fn the_outline_names_each_clause_once_however_short() {
    let outline = outline(&[contract()], 3000);
    let titles: Vec<_> = outline.lines().filter_map(|line| line.strip_prefix("- page 3: ")).collect();
    assert_eq!(titles, ["Article 2: Payment", "2.1 Currency", "2.2 Interest", "2.3 Set-off"]);
    assert!(!outline.contains("SHEET"), "{outline}");
}

#[test]
fn a_bold_line_is_a_heading_and_an_entry_with_a_leader_is_not() {
    let bold = |y, words| at(50, y, words).replace("/F", "/B");
    let pages =
        [bold(800, "Keys and locks") + &typeset(&boilerplate(1, 9)), bold(800, "Parking ........ 9"), typeset("End.")];
    assert_eq!(heading_over(&document("a.pdf", drawn(&pages)), "End."), "Keys and locks");
}

#[test]
fn a_watermark_and_a_sentence_in_large_type_are_no_headings() {
    let watermark = "BT /F 60 Tf .7 .7 -.7 .7 100 300 Tm (Specimen) Tj ET ";
    let sentence = at(50, 500, "Please read all of these terms before you sign them.").replace("10 Tf", "14 Tf");
    let pages = [typeset(&boilerplate(1, 9)) + watermark + &sentence, typeset("End.")];
    assert_eq!(heading_over(&document("a.pdf", drawn(&pages)), "End."), "");
}
