use super::*;

fn line(content: &str) -> String {
    text(&read_page(&format!("BT /F 10 Tf 50 700 Td {content} ET"))).trim_end().to_owned()
}

#[test]
fn symbol_fonts_give_what_they_draw() {
    assert_eq!(line(r"(5 ) Tj /S 10 Tf (m) Tj /F 10 Tf (l if pH ) Tj /S 10 Tf (\243) Tj"), "5 µl if pH ≤");
    assert_eq!(line(r"/W 10 Tf (\376) Tj /F 10 Tf ( Insured) Tj"), "☑ Insured");
    let guessed = read_page("BT 50 700 Td /F 10 Tf (5 ) Tj /O 10 Tf (m) Tj /F 10 Tf (l) Tj ET");
    assert_eq!(text(&guessed), "5 µl\n");
    assert_eq!(guessed.omissions, ["some symbols on page 1 do not name their font, and may be misread"]);
    let unknown = read_page("BT 50 700 Td /F 10 Tf (5 ) Tj /Span <</ActualText <FEFFE123>>> BDC (x) Tj EMC ET");
    assert_eq!(text(&unknown), "5 �\n");
    assert_eq!(unknown.omissions, ["some symbols on page 1 could not be decoded, and are shown as �"]);
}

#[test]
fn struck_out_text_is_marked_however_the_line_is_made() {
    let words = at(50, 700, "1045 days");
    for stroke in ["50 703 m 61 703 l S", "50 702.6 11 0.7 re f", "q 2 0 0 2 0 0 cm 25 351.4 m 30.5 351.6 l S Q"] {
        assert_eq!(text(&read_page(&format!("{words}{stroke}"))), "~~10~~ 45 days\n", "{stroke}");
    }
    for corners in ["50 709 61 709 50 697 61 697", "50 697 61 697 61 709 50 709"] {
        let annotation = format!("/Annots[<</Subtype/StrikeOut/Rect[50 697 61 709]/QuadPoints[{corners}]>>]");
        assert_eq!(text(&document("a.pdf", assemble(&[compress(&words)], &annotation))), "~~10~~ 45 days\n");
    }
    assert_eq!(text(&read_page(&format!("{words}50 703 m 99 703 l S"))), "~~1045 days~~\n");
}

#[test]
fn underlines_and_highlights_strike_nothing_and_a_long_line_is_in_doubt() {
    for shape in ["50 698.5 m 99 698.5 l S", "1 1 0 rg 50 698 50 11 re f", "1 G 50 703 m 99 703 l S"] {
        let document = read_page(&format!("q {shape} Q {}", at(50, 700, "45 days")));
        assert_eq!((text(&document).as_str(), document.omissions.len()), ("45 days\n", 0), "{shape}");
    }
    let crossed = read_page(&(at(50, 700, "45 days") + "0 703 m 500 703 l S"));
    assert_eq!(crossed.omissions, ["text that a line crosses on page 1 may be struck out"]);
}

#[test]
fn overprinted_text_is_read_once() {
    let shifts = ["0 0", "0.4 0", "0 0.4", "0.4 0.4"];
    let bold = |content: String| shifts.map(|shift| format!("q 1 0 0 1 {shift} cm {content} Q ")).concat();
    assert_eq!(text(&read_page(&bold(at(50, 700, "Bill 1100") + &at(50, 688, "in full")))), "Bill 1100\nin full\n");
    let by_glyph = bold(at(50, 700, "2")) + &bold(at(55, 700, "2")) + &at(64, 700, "weeks");
    assert_eq!(text(&read_page(&by_glyph)), "22 weeks\n");
    assert_eq!(text(&read_page(&(at(50, 700, "21 days") + &bold(at(50, 700, "21"))))), "21 days\n");
}

#[test]
fn a_space_inside_a_ligature_does_not_split_the_word() {
    let ligature = "/Span <</ActualText <FEFFFB03>>> BDC (m) Tj EMC";
    assert_eq!(line(&format!("(su) Tj {ligature} [400 ( ) -122 (cient sum)] TJ")), "sufficient sum");
}

#[test]
fn raised_and_lowered_text_is_marked() {
    let small = |rise: i8, words: &str| format!("/F 6 Tf {rise} Ts ({words}) Tj /F 10 Tf 0 Ts");
    assert_eq!(line(&format!("(3 x 10) Tj {} ( g) Tj", small(4, "-9"))), "3 x 10^-9 g");
    assert_eq!(line(&format!("(log) Tj {} (8, 2) Tj {} ( May) Tj", small(-2, "2"), small(4, "nd"))), "log₂8, 2nd May");
    assert_eq!(line(&format!("{} (40 units) Tj", small(4, "1"))), "^(1)40 units");
}

#[test]
fn drawn_tick_boxes_are_read() {
    let boxes = "50 699 9 9 re S 100 699 9 9 re S 100 699 m 109 708 l S 150 699 9 9 re S ";
    let page = [boxes, &at(63, 700, "Rented"), &at(113, 700, "Owned"), &at(151, 700, "X"), &at(163, 700, "Let")];
    assert_eq!(text(&read_page(&page.concat())), "☐ Rented ☒ Owned ☒ Let\n");
}

#[test]
fn latin_and_figures_inside_hebrew_keep_their_order() {
    let glyph = |c: char| match c {
        ' ' => "( ) Tj ".to_owned(),
        _ => format!("/Span <</ActualText <FEFF{:04X}>>> BDC (0) Tj EMC ", u32::from(c)),
    };
    // Words from the left, each with its letters from the left.
    let shown = |words: &[&str]| {
        let turned = |word: &&str| if word.is_ascii() { word.to_string() } else { word.chars().rev().collect() };
        line(&words.iter().map(turned).collect::<Vec<_>>().join(" ").chars().map(glyph).collect::<String>())
    };
    assert_eq!(
        shown(&["בשנה", "3.5%", "ותוספת", "EN 1090", "לתקן", "D3", "ויטמין"]),
        "ויטמין D3 לתקן EN 1090 ותוספת 3.5% בשנה"
    );
    assert_eq!(shown(&["The firm", "ובניו", "כהן", "agrees"]), "The firm כהן ובניו agrees");
    for brackets in ["(בערך)", ")בערך("] {
        assert_eq!(shown(&["שנה", brackets, "חצי"]), "חצי (בערך) שנה");
    }
}

#[test]
fn an_entry_that_is_drawn_last_stands_in_its_sentence() {
    let page = [at(50, 700, "Pay within"), at(120, 700, "days."), at(50, 688, "Thank you."), at(102, 701, "28")];
    assert_eq!(text(&read_page(&page.concat())), "Pay within 28 days.\nThank you.\n");
}

#[test]
fn white_and_covered_text_is_marked_as_hidden() {
    let (label, fee) = (at(50, 700, "Fee"), at(70, 700, "750"));
    let patch = |colour: &str| format!("q {colour} 69 697 20 12 re f Q ");
    for hidden in [
        format!("q 1 g {fee} Q"),
        format!("q 3 Tr {fee} Q"),
        fee.clone() + &patch("1 g"),
        fee.clone() + &patch("0 g"),
        patch("0 g") + &fee,
        format!("{fee} q 2 0 0 2 0 0 cm 34.5 348 10 6 re W n 1 g 0 0 300 400 re f Q"),
    ] {
        let document = read_page(&format!("{label}{hidden}"));
        assert_eq!(text(&document), "Fee [Hidden: 750]\n", "{hidden}");
        assert_eq!(document.omissions, ["white or covered text on page 1 was read, and marked as hidden"]);
    }
    let typed_over = [label.clone(), fee.clone(), patch("1 g"), at(71, 700, "920")].concat();
    assert_eq!(text(&read_page(&typed_over)), "Fee [Hidden: 750] 920\n");
    for shown in [
        format!("{} q 1 g {fee} Q", patch("0 0 0.5 rg")),
        fee.clone() + &patch("1 1 0 rg"),
        [fee.clone(), patch("1 g"), fee.clone()].concat(),
        format!("{fee} 40 690 99 30 re 42 692 95 26 re f*"),
        format!("{SCAN} 3 Tr {fee}"),
    ] {
        assert_eq!(text(&read_page(&format!("{label}{shown}"))), "Fee 750\n", "{shown}");
    }
}

#[test]
fn a_stacked_fraction_is_in_doubt_and_an_underlined_total_is_not() {
    let terms = at(100, 707, "365") + &at(103, 693, "12") + "99 703 m 118 703 l S ";
    let fraction = read_page(&(at(66, 700, "Rent x") + &terms));
    assert_eq!(fraction.omissions, ["formulas on page 1 may have lost their layout"]);
    assert_eq!(read_page(&(at(70, 707, "Fees") + &at(70, 693, "Total") + &terms)).omissions, [""; 0]);
}
