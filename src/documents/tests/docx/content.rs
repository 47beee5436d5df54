use super::*;

fn read_body(body: &str) -> Document {
    document("a.docx", docx(body, &[]))
}

fn run(properties: &str, words: &str) -> String {
    format!("<r><rPr>{properties}</rPr><t>{words}</t></r>")
}

#[test]
fn symbol_fonts_give_what_they_draw() {
    let symbol = |font, code| format!("<r><sym w:font='{font}' w:char='{code}'/></r>");
    let runs = [
        run("<rFonts w:ascii='Symbol'/>", "m W \u{f0a3}"),
        run("<rStyle w:val='Greek'/>", "D"),
        run("<rStyle w:val='Greek'/><rFonts w:ascii='Segoe UI Symbol'/>", "D"),
        symbol("Wingdings", "F0FE"),
        symbol("Wingdings", "00A8"),
        symbol("Wingdings 2", "F052"),
    ];
    let styles = "<style w:styleId='Greek'><rPr><rFonts w:ascii='Symbol'/></rPr></style>";
    let known = document("a.docx", docx(&format!("<p>{}</p>", runs.concat()), &[("styles", styles)]));
    assert_eq!((text(&known).as_str(), known.omissions.len()), ("µ Ω ≤ΔD☑☐☑\n", 0));
    let unknown = read_body(&format!("<p>{}</p>", symbol("House Icons", "F041")));
    assert_eq!(text(&unknown), "�\n");
    assert_eq!(unknown.omissions, ["some symbols could not be decoded, and are shown as �"]);
}

#[test]
fn raised_lowered_and_struck_runs_keep_their_meaning() {
    let [up, down] = ["superscript", "subscript"].map(|place| format!("<vertAlign w:val='{place}'/>"));
    let runs = [
        ("", "10"),
        (&up, "-"),
        (&up, "12"),
        ("", " SO"),
        (&down, "4"),
        ("", " 3"),
        (&up, "rd"),
        ("", " "),
        ("<strike/>", "6"),
        ("", "8"),
    ];
    let runs = runs.map(|(properties, words)| run(properties, words)).concat();
    assert_eq!(text(&read_body(&format!("<p>{runs}</p>"))), "10^-12 SO₄ 3rd ~~6~~ 8\n");
}

#[test]
fn formulas_are_written_on_one_line() {
    let cases = [
        ("<nary><sub>[0]</sub><sup>[T]</sup><e>[f]</e></nary>", "∫₀^T (f)"),
        ("<nary><naryPr><chr w:val='∑'/></naryPr><sub>[i=1]</sub><sup/><e>[c]</e></nary>", "∑_(i=1) (c)"),
        ("<rad><deg>[5]</deg><e>[32]</e></rad>", "(32)^(1/5)"),
        ("<rad><deg/><e>[a+b]</e></rad>", "√(a+b)"),
        ("[2]<f><num>[1]</num><den>[n+1]</den></f>", "2(1/(n+1))"),
        ("<sSup><e><d><e>[1+r]</e></d></e><sup>[n]</sup></sSup>[k]", "(1+r)^n k"),
        ("<d><dPr><begChr w:val='|'/><endChr w:val='|'/></dPr><e>[x]<del>[y]</del></e></d>", "|x|"),
        ("<m><mr><e>[1]</e><e>[2]</e></mr><mr><e>[3]</e><e>[4]</e></mr></m>", "[1, 2; 3, 4]"),
    ];
    for (formula, expected) in cases {
        let formula = formula.replace('[', "<r><t>").replace(']', "</t></r>");
        assert_eq!(text(&read_body(&format!("<p><oMath>{formula}</oMath></p>"))).trim_end(), expected);
    }
}

#[test]
fn merged_cells_reach_each_row_and_each_column_of_the_header() {
    let (top, more, wide) = ("<vMerge w:val='restart'/>", "<vMerge/>", "<gridSpan w:val='2'/>");
    let rows: [&[_]; 4] = [
        &[(top, "Site"), (wide, "Cost")],
        &[(more, ""), ("", "Net"), ("", "Tax")],
        &[(top, "York"), ("", "a|b"), ("", "")],
        &[(more, ""), ("", "7"), ("", "1")],
    ];
    let cell =
        |(properties, words): &(&str, &str)| format!("<tc><tcPr>{properties}</tcPr>{}</tc>", paragraph("", words));
    let rows = rows.map(|cells| format!("<tr>{}</tr>", cells.iter().map(cell).collect::<String>()));
    let document = read_body(&format!("<tbl>{}</tbl>", rows.concat()));
    assert_eq!(text(&document), "| Site | Cost |  |\n| Site | Net | Tax |\n| York | a\\|b |  |\n| York | 7 | 1 |\n");
    assert_eq!(document.passages[0].heading, "| Site | Cost Net | Cost Tax |");
}

#[test]
fn headings_made_by_hand_nest_and_a_list_of_them_is_not_one() {
    let titles = ["Article 1: Goods", "Article 2: Price", "Schedule A: Sites"];
    let filler = boilerplate(1, 7);
    let lines =
        [&titles[..], &[&filler, titles[0], &filler, "1.1 Delivery. By road.", &filler, titles[1], "x", titles[2]]];
    let document = read_body(&lines.concat().iter().map(|line| paragraph("", line)).collect::<String>());
    assert_eq!(document.passages[0].heading, "");
    assert_eq!(heading_over(&document, "By road."), "Article 1: Goods > 1.1 Delivery");
}
